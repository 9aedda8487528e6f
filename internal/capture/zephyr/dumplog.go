package zephyr

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var (
	printedRegister = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\b(sp|s0): +(?:0x)?([0-9a-f]{8,16})\b`) })
	numberedFrame   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d: +[sf]p: .* ra: `) })
)

// A dumpLog collects the bytes of the "#CD:" lines.
type dumpLog struct {
	count                  int
	open                   bool
	data                   []byte
	problem                string
	printed, printedBefore map[string]uint64
	fault, faultBefore     faultText
	pretty                 prettyDump
	lostBlocks             int // of that
}

func (l *dumpLog) line(text []byte) {
	const marker = "#cd:"
	at := indexFold(text, marker)
	if at < 0 {
		l.fault.line(text)
	}
	switch {
	case at >= 0:
		l.payload(bytes.TrimSpace(text[at+len(marker):]))
	case l.open && indexFold(text, "messages dropped") >= 0:
		l.open, l.problem = false, "the device dropped lines of the coredump"
	case indexFold(text, "* zephyr coredump *") >= 0:
		l.begin()
		l.open, l.pretty = false, prettyDump{isOpen: true, fields: map[string]uint64{}}
	case l.pretty.isOpen && indexFold(text, "stored coredump printed") >= 0:
		l.pretty.isOpen, l.problem = false, ""
	case l.pretty.isOpen && indexFold(text, "error while retrieving") >= 0:
		l.pretty.isOpen, l.problem = false, `the device could not print all of the coredump; "coredump print" without "pretty" may`
	case l.pretty.isOpen:
		l.pretty.line(strings.ToLower(string(text)))
	case indexFold(text, "s") >= 0 && bytes.Contains(text, []byte(": ")) && !numberedFrame().Match(text):
		for _, match := range printedRegister().FindAllSubmatch(text, -1) {
			if l.printed == nil {
				l.printed = map[string]uint64{}
			}
			l.printed[string(bytes.ToLower(match[1]))], _ = strconv.ParseUint(string(match[2]), 16, 64)
		}
	}
}

func (l *dumpLog) begin() {
	*l = dumpLog{count: l.count + 1, open: true, problem: "the coredump has no last line", printedBefore: l.printed, faultBefore: l.fault}
}

func (l *dumpLog) payload(text []byte) {
	var err error
	switch isFirst := indexFold(text, "begin#") == 0; {
	case isFirst && l.pretty.isOpen && len(l.pretty.fields) > 0:
		l.open, l.data = true, nil
	case isFirst:
		l.begin()
	case l.pretty.isOpen && indexFold(text, "end#") == 0:
		if !l.pretty.add(l.data) {
			l.lostBlocks++
		}
		l.open, l.data = false, nil
	case !l.open:
	case indexFold(text, "end#") == 0:
		l.open, l.problem = false, ""
	case indexFold(text, "error") == 0:
		l.open, l.problem = false, "the device says that it cannot dump"
	default:
		if end := bytes.IndexAny(text, " \t[\""); end > 0 {
			text = text[:end]
		}
		l.data, err = hex.AppendDecode(l.data, text)
		if err != nil {
			l.open, l.problem = false, "a line of the coredump is garbled or cut"
		}
	}
}
