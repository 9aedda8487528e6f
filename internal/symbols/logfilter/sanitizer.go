package logfilter

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// The forms of a frame that has no source line, and then of any frame:
//
//	#0 0x5559a5352f00  (/srv/app+0x10df00) (BuildId: 296c9d6f)
//	#0 0x5559a5352f00 in run (/srv/app+0x10df00)
//	#0 <null> <null> (app+0xe458e) (BuildId: 3936de29)     ThreadSanitizer
//	#0 run <null> (app+0xe458e)
var (
	unresolvedFrame = pattern(`#(\d{1,6}) (?:(0x[0-9a-f]+) +(?:in (.*?) )??|(.+?) <null> )` +
		`(\(((?:[^()]|\([^()]*\))+)\+0x([0-9a-f]{1,16})\)(?: \(BuildId: ([0-9a-f]+)\))?)`)
	numberedFrame = pattern(`#(\d{1,6}) (?:0x[0-9a-f]+ |\S.*\+0x[0-9a-f]+\))`)
)

const (
	groupNumber = 1 + iota
	groupAddress
	groupFunction
	groupThreadFunction
	groupPlace
	groupModule
	groupOffset
	groupBuildID
)

// A traceKey tells apart traces whose lines are interleaved, as far as their prefixes allow.
type traceKey struct {
	prefix string // without digits, which may be a time
	next   int
}

func (f *Filter) sanitizerFrame(out []byte, l *line) ([]byte, bool) {
	match := unresolvedFrame().FindSubmatchIndex(l.text)
	var names []name
	if match != nil {
		// The sanitizers have already stepped back into the call.
		offset, _ := strconv.ParseUint(l.group(match, groupOffset), 16, 64)
		names = namesAt(f.modules.find(l.group(match, groupModule), l.group(match, groupBuildID)), offset)
		known := cmp.Or(l.group(match, groupFunction), l.group(match, groupThreadFunction), "<null>") != "<null>"
		if known && len(names) > 0 && names[0].position == "" {
			names = nil
		}
	} else {
		match = numberedFrame().FindSubmatchIndex(l.text)
		if match == nil {
			return out, false
		}
	}
	number, _ := strconv.Atoi(l.group(match, groupNumber))
	first := f.renumber(string(l.text[:match[0]]), number, max(len(names), 1))
	if names == nil {
		if first == number {
			return append(out, l.raw...), true
		}
		return l.appendReplaced(out, match[2*groupNumber], match[2*groupNumber+1], strconv.Itoa(first)), true
	}
	address, place := l.group(match, groupAddress), l.group(match, groupPlace)
	frames := make([]string, len(names))
	for i, n := range names {
		// The sanitizers' own reports drop these too.
		function := strings.TrimPrefix(strings.TrimPrefix(n.function, "___interceptor_"), "__interceptor_")
		position := strings.TrimPrefix(n.position, "./")
		if address != "" {
			frames[i] = fmt.Sprintf("#%d %s in %s %s", first+i, address, function, cmp.Or(position, place))
		} else {
			frames[i] = fmt.Sprintf("#%d %s %s %s", first+i, function, cmp.Or(position, "<null>"), place)
		}
	}
	return l.appendReplaced(out, match[0], match[1], frames...), true
}

// renumber returns the new number of a frame that becomes count frames.
func (f *Filter) renumber(prefix string, number, count int) int {
	const maxOpenTraces = 1024
	key := traceKey{strings.Join(strings.FieldsFunc(prefix, unicode.IsDigit), ""), number}
	shift := f.shifts[key]
	delete(f.shifts, key)
	if len(f.shifts) > maxOpenTraces {
		clear(f.shifts)
	}
	key.next++
	f.shifts[key] = shift + count - 1
	return number + shift
}
