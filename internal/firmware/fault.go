package firmware

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/unwind/chain"
	"github.com/truestack-dev/truestack/stack"
)

var (
	faultPC = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:\b(?:[er]ip|mepc|elr_eln)|\(r15/pc\)): +(?:0x)?([0-9a-f]{8,16})\b`)
	})
	// The kind of pointer, if any, and the address.
	faultEntry = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b\d+: +(?:([fs]p): +\w+ +)?(?:ra: +(?:0x)?|lr: +(?:0x)?|0x)([0-9a-f]{8,16})\b(?: \[[^\]]*\])?`)
	})
	bareEntry = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:^|: ) *()0x([0-9a-f]{8,16})(?: \(0x\w+\))?\s*$`)
	})
	linkInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i) lr: +0x([0-9a-f]{16})\b`) })
)

// A FaultNamer names the addresses in the text that Zephyr prints at a fatal error.
type FaultNamer struct {
	// Image is called for the first line that needs one. It may return nil.
	Image func() *Image

	pc, last uint64
	entries  int // of this trace so far, the pc aside
	inTrace  bool
}

// Name takes the lines of a log in order. For one with an address it returns where that ends, and
// what to put there, once for each inlined call.
func (n *FaultNamer) Name(line []byte) (end int, names []string) {
	switch {
	case bytes.Contains(line, []byte("call trace:")):
		*n = FaultNamer{Image: n.Image, pc: n.pc, inTrace: true}
		return 0, nil
	case bytes.Contains(line, []byte(">>> ZEPHYR")):
		*n = FaultNamer{Image: n.Image}
		return 0, nil
	case !bytes.Contains(line, []byte(": ")) && !n.inTrace:
		return 0, nil
	}
	hexIn := func(match []int) uint64 {
		addr, _ := strconv.ParseUint(string(line[match[len(match)-2]:match[len(match)-1]]), 16, 64)
		return addr
	}
	if match := faultPC().FindSubmatchIndex(line); match != nil && n.Image() != nil {
		*n = FaultNamer{Image: n.Image, pc: hexIn(match), inTrace: n.inTrace}
		return len(bytes.TrimRight(line, "\r\n")), describe(n.top(), "")
	}
	if !n.inTrace && n.pc == 0 || n.Image() == nil {
		return 0, nil
	}
	match := faultEntry().FindSubmatchIndex(line)
	if match == nil && n.inTrace {
		match = bareEntry().FindSubmatchIndex(line)
	}
	if match != nil && (n.inTrace || bytes.Contains(line, []byte("backtrace"))) {
		scanned := match[2] >= 0 && bytes.EqualFold(line[match[2]:match[3]], []byte("sp"))
		return len(bytes.TrimRight(line[:match[1]], "\r\n")), n.entry(hexIn(match), scanned)
	}
	// arm64's trace leaves out a caller that is only in the link register.
	if match := linkInText().FindSubmatchIndex(line); match != nil && n.Image().style() == linkAlways {
		if link := n.Image().linkAt(stack.ReturnAddress(hexIn(match))); !n.top().Linked && n.Image().holdsCaller(n.top(), link) {
			return match[1], describe(link, "")
		}
	}
	return 0, nil
}

func (n *FaultNamer) top() chain.Link { return n.Image().linkAt(stack.ExactPC(n.pc)) }

func (n *FaultNamer) entry(addr uint64, scanned bool) []string {
	im := n.Image()
	top, at := n.top(), im.linkAt(stack.ReturnAddress(addr))
	if n.entries == 0 && n.last == 0 && at.PC.Addr() == top.PC.Addr() {
		n.last = addr
		return describe(top, "")
	}
	repeats := addr == n.last
	n.entries++
	n.last = addr
	leads := im.mayCall(at, top)
	switch isOwn := im.functionOf(top).contains(at.PC.Lookup()); {
	case !at.IsFrame:
		return []string{" [not a return address]"}
	case n.entries == 1 && im.style() == linkUnsure && isOwn && !leads:
		return []string{" [not a caller: left in ra by a call that has returned]"}
	case n.entries == 2 && im.style() == linkUnsure && repeats && top.Linked && !isOwn:
		return []string{" [not a caller: the same frame as above]"}
	case scanned:
		return describe(at, " [from a scan of the stack: may be stale]")
	case n.entries == 1 && !leads && im.style() != linkAlways:
		skipped, ok := im.skippedCaller(top, at)
		if !ok {
			return describe(at, " [a caller is missing above]")
		}
		return append(describe(skipped, " [restored: the device skipped it]"), describe(at, "")...)
	}
	return describe(at, "")
}

func describe(link chain.Link, note string) (names []string) {
	for _, symbol := range link.Symbols() {
		name := " in " + symbol.Function
		if symbol.Line != 0 {
			name += fmt.Sprintf(" %s:%d", symbol.File, symbol.Line)
		}
		names = append(names, terminal.Text(name)+note)
	}
	return names
}
