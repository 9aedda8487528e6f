package gdbremote

import (
	"encoding/hex"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"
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
