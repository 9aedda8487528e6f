package protocol

import (
	"bytes"
	"slices"
)

// A batch answers the requests that are at hand in order of address, and replies in the order in which
// they came. Lookups at random addresses spend half their time waiting for memory.
type batch struct {
	answer   Answer
	limit    int // of requests
	requests []byte
	ends     []int32  // of each request
	order    []uint64 // the low half of an address, and the number of its request
	replies  []byte
	places   [][2]int // of each reply
}

const (
	smallestBatch, largestBatch = 256, 1 << 15
	batchReplyBytes             = 1 << 20
)

// Answer implements Speaker.
func (b *batch) Answer(out, line []byte) []byte {
	text := bytes.TrimSpace(line)
	addr, _ := ParseHex(text[bytes.LastIndexByte(text, ' ')+1:]) // any order gives the same replies
	b.order = append(b.order, addr<<32|uint64(len(b.ends)))
	b.requests = append(b.requests, line...)
	if b.ends = append(b.ends, int32(len(b.requests))); len(b.ends) >= max(b.limit, smallestBatch) {
		return b.Finish(out)
	}
	return out
}

// Rest implements Speaker. No request is that long.
func (*batch) Rest(out, _ []byte) []byte { return out }

// Finish implements Speaker.
func (b *batch) Finish(out []byte) []byte {
	if len(b.ends) >= smallestBatch && cap(b.replies) < batchReplyBytes {
		// Growing by steps would touch five times the memory.
		b.replies, out = make([]byte, 0, 2*batchReplyBytes), slices.Grow(out, 2*batchReplyBytes)
	}
	slices.Sort(b.order)
	b.replies, b.places = b.replies[:0], slices.Grow(b.places[:0], len(b.ends))[:len(b.ends)]
	for _, key := range b.order {
		i, start, from := uint32(key), int32(0), len(b.replies)
		if i > 0 {
			start = b.ends[i-1]
		}
		b.replies = b.answer(b.replies, b.requests[start:b.ends[i]])
		b.places[i] = [2]int{from, len(b.replies)}
	}
	for _, place := range b.places {
		out = append(out, b.replies[place[0]:place[1]]...)
	}
	if len(b.ends) >= smallestBatch {
		b.limit = min(batchReplyBytes*len(b.ends)/(len(b.replies)+1), largestBatch)
	}
	b.requests, b.ends, b.order = b.requests[:0], b.ends[:0], b.order[:0]
	return out
}
