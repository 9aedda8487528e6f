package gdbremote

import (
	"encoding/hex"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

const maxThreads = 1 << 14

// A Thread is what a stub calls one: a CPU, a thread of a process, or one of an RTOS that it knows.
type Thread struct {
	ID   string `xml:"id,attr"`
	Name string `xml:"name,attr"`
}

// Number returns the thread's ID as a number.
func (t Thread) Number() int {
	n, _ := strconv.ParseInt(t.ID[strings.IndexByte(t.ID, '.')+1:], 16, 64)
	return int(n)
}

func isThreadID(id string) bool {
	return id != "" && len(id) < 40 && strings.Trim(id, "0123456789abcdefABCDEFp.") == ""
}

// Threads lists the target's threads. A stub that knows of none gives one with no ID.
func (c *Client) Threads() ([]Thread, error) {
	var list struct {
		Threads []Thread `xml:"thread"`
	}
	if xml.Unmarshal(c.transfer("threads", ""), &list) != nil {
		reply := c.request("qfThreadInfo")
		for ; len(reply) > 0 && reply[0] == 'm' && len(list.Threads) < maxThreads; reply = c.request("qsThreadInfo") {
			for id := range strings.SplitSeq(string(reply[1:]), ",") {
				list.Threads = append(list.Threads, Thread{ID: id})
			}
		}
	}
	threads := slices.DeleteFunc(list.Threads, func(t Thread) bool { return !isThreadID(t.ID) })
	if len(threads) == 0 && !c.IsProcess() {
		threads = []Thread{{}}
	}
	return threads[:min(len(threads), maxThreads)], c.err
}

// Describe returns a stub's words for a thread, such as QEMU's "CPU#0 [running]".
func (c *Client) Describe(thread Thread) string {
	if thread.ID == "" {
		return ""
	}
	text, _ := hex.DecodeString(string(c.request("qThreadExtraInfo," + thread.ID)))
	return string(text)
}

// Entries of a process's auxiliary vector.
const (
	AuxEntry = 9  // where its program starts
	AuxVDSO  = 33 // where the kernel's own library is
)

func (c *Client) readAuxv(wordSize int) {
	c.auxv = map[uint64]uint64{}
	for r := wire.NewReader(c.transfer("auxv", "")); r.Len() >= 2*wordSize; {
		key := r.Uint(wordSize)
		c.auxv[key] = r.Uint(wordSize)
	}
}

// IsProcess reports whether the target is a process of an operating system, as gdbserver's is.
func (c *Client) IsProcess() bool { return len(c.auxv) > 0 }

// Aux returns an entry of a process's auxiliary vector, or 0.
func (c *Client) Aux(key uint64) uint64 { return c.auxv[key] }

// A Library is a shared library that a process has loaded.
type Library struct {
	Path string
	Bias uint64
}

// Libraries lists those of a halted process.
func (c *Client) Libraries() (libraries []Library) {
	var list struct {
		Libraries []struct {
			Name string `xml:"name,attr"`
			Bias string `xml:"l_addr,attr"`
		} `xml:"library"`
	}
	_ = xml.Unmarshal(c.transfer("libraries-svr4", ""), &list) // a static program has no list
	for _, l := range list.Libraries {
		if bias, err := strconv.ParseUint(l.Bias, 0, 64); err == nil {
			libraries = append(libraries, Library{l.Name, bias})
		}
	}
	return libraries
}
