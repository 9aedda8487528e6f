package protocol

import (
	"bufio"
	"bytes"
	"slices"
)

// A batch answers the requests that are at hand in order of address, and replies in the order in which
// they came. Lookups at random addresses spend half their time waiting for memory.
type batch struct {
	answer   Answer
	limit    int // of requests, so that their replies are likely to fit
	requests []byte
	ends     []int32  // of each request
	order    []uint64 // the low half of an address, and the number of its request
	replies  []byte
	places   [][2]int32 // of each reply; its end is 0 if there was no room for it
}

const (
	smallestBatch, largestBatch = 256, 1 << 15
	replyRoom                   = 2 << 20
)

// line implements speaker.
func (b *batch) line(out *bufio.Writer, line []byte) {
	text := bytes.TrimSpace(line)
	addr, _ := ParseHex(text[bytes.LastIndexByte(text, ' ')+1:]) // any order gives the same replies
	b.order = append(b.order, addr<<32|uint64(len(b.ends)))
	b.requests = append(b.requests, line...)
	if b.ends = append(b.ends, int32(len(b.requests))); len(b.ends) >= max(b.limit, smallestBatch) {
		b.finish(out)
	}
}

// rest implements speaker. No request is that long.
func (*batch) rest(*bufio.Writer, []byte) {}

// finish implements speaker.
func (b *batch) finish(out *bufio.Writer) {
	if len(b.ends) >= smallestBatch && cap(b.replies) < replyRoom {
		b.replies = make([]byte, 0, replyRoom) // growing by steps would touch five times the memory
	}
	slices.Sort(b.order)
	b.replies, b.places = b.replies[:0], append(b.places[:0], make([][2]int32, len(b.ends))...)
	answered := 0
	for ; answered < len(b.order) && len(b.replies) < replyRoom; answered++ {
		i, from := int(uint32(b.order[answered])), len(b.replies)
		b.replies = b.answer(b.replies, b.request(i))
		b.places[i] = [2]int32{int32(from), int32(len(b.replies))}
	}
	for i, place := range b.places {
		if place[1] == 0 {
			say(out, b.answer, b.request(i))
		} else {
			_, _ = out.Write(b.replies[place[0]:place[1]])
		}
	}
	if len(b.ends) >= smallestBatch {
		b.limit = min(replyRoom/2*answered/(len(b.replies)+1), largestBatch)
	}
	b.requests, b.ends, b.order = b.requests[:0], b.ends[:0], b.order[:0]
}

func (b *batch) request(i int) []byte {
	if i == 0 {
		return b.requests[:b.ends[0]]
	}
	return b.requests[b.ends[i-1]:b.ends[i]]
}
