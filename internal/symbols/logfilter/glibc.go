package logfilter

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/stack"
)

// The forms of backtrace_symbols and backtrace_symbols_fd:
//
//	./app(+0x1188) [0x55e09c579188]
//	./app(run+0x9)[0x55e09c5791fd]
//	./app() [0x401175]
//	./app[0x401175]
var backtraceFrame = pattern(`([^\s()]+?)(?:\((?:([^\s()+]*)([+-](?:0x[0-9a-f]{1,16}|0)))?\) ?)?\[(0x[0-9a-f]{1,16})\]`)

// No file has these.
var vdsoSignalReturns = []string{"__kernel_rt_sigreturn", "__kernel_sigreturn", "__vdso_rt_sigreturn"}

func (f *Filter) glibcFrame(out []byte, l *line) ([]byte, bool) {
	const groupFile, groupSymbol, groupDistance, groupPC = 1, 2, 3, 4
	match := backtraceFrame().FindSubmatchIndex(l.text)
	if match == nil || bytes.HasPrefix(l.text[match[1]:], []byte(" in ")) {
		return out, false
	}
	exact := f.afterSignal
	f.afterSignal = slices.Contains(vdsoSignalReturns, l.group(match, groupSymbol))
	// Without the parentheses it may as well be an array and its index, so take no chances.
	certain := l.text[match[2*groupFile+1]] == '('
	table := f.modules.findAtEnd(string(l.text[:match[2*groupFile+1]]), certain)
	if table == nil {
		return out, false
	}
	addr, _ := strconv.ParseUint(l.group(match, groupPC), 0, 64)
	if distance := l.group(match, groupDistance); distance != "" {
		offset, _ := strconv.ParseInt(distance, 0, 64)
		base, found := uint64(0), true
		if symbol := l.group(match, groupSymbol); symbol != "" {
			base, found = table.AddressOf(symbol)
		}
		addr = base + uint64(offset)
		if !found {
			return out, false
		}
	}
	f.afterSignal = isSignalReturn(table, addr)
	if !exact && !f.afterSignal {
		addr--
	}
	names := namesAt(table, addr)
	if names == nil {
		return out, false
	}
	frames := make([]string, len(names))
	for i, n := range names {
		frames[i] = strings.TrimSuffix("] in "+n.function+" "+n.position, " ")
	}
	return l.appendReplaced(out, match[1]-1, match[1], frames...), true
}

// isSignalReturn reports whether addr is where a signal handler returns to, which no call precedes.
func isSignalReturn(table *symbols.Table, addr uint64) (is bool) {
	cpu, err := cpus.Of(table.File())
	if err != nil {
		return false
	}
	_ = mapped.Guard(func() {
		rule := cpu.Planted(table.File(), addr)
		is = rule != nil && rule.Kind == stack.KindSignal
	})
	return is
}
