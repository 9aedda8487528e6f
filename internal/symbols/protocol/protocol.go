// Package protocol stands in for llvm-symbolizer and addr2line: their flags, requests and replies.
// Every request gets a reply, whatever is wrong with it, because clients wait for one.
package protocol

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

const buildIDPrefix = "BUILDID:"

const help = `This is truestack, standing in for llvm-symbolizer or addr2line.

Usage: llvm-symbolizer [flags] [[CODE|DATA|FRAME] [FILE] ADDRESS]...
       addr2line [flags] [ADDRESS]...
With no address, requests are read from standard input, one a line.

  -e, --exe, --obj FILE     the file that the addresses belong to
  --build-id HEX            the same, by its build ID
  -a, --addresses           repeat each address
  -f, --functions[=KIND]    show functions: linkage, short or none
  -i, --inlines             show inlined calls; --no-inlines does not
  -C, --demangle            demangle names; --no-demangle does not
  -p, --pretty-print        put each frame on one line
  -s, --basenames           leave folders out
  -j, --section NAME        count addresses from the start of a section
  --relative-address        count addresses from the start of the image
  --adjust-vma OFFSET       subtract OFFSET from addresses
  --output-style STYLE      LLVM, GNU or JSON
  --verbose                 show where each function starts
  --print-source-context-lines N
  --debug-file-directory DIR, --dwp FILE, --no-debuginfod
`

type command int

const (
	commandCode command = iota
	commandData
	commandFrame
)

// A request is one parsed line.
type request struct {
	command    command
	module     string
	addr       uint64
	hasAddress bool
	table      *symbols.Table // nil if the file cannot be read
	err        error
}

type server struct {
	*config
	files  symbols.Files
	warn   func(error)
	warned map[string]bool
	last   request // the file of the last request is usually that of the next

	describe  Describer
	described string // the file that it names in its replies
}

// ErrUsage marks a mistake in the flags.
var ErrUsage = errors.New("see --help")

// Run does what the tool would with those arguments. It fails if the file that the flags name cannot
// be read, but only after answering every request.
func Run(tool Tool, args []string, in io.Reader, out io.Writer, warn func(error)) error {
	c, err := parseFlags(tool, args)
	switch {
	case err != nil:
		return fmt.Errorf("%w (%w)", err, ErrUsage)
	case c.help:
		_, err = io.WriteString(out, help)
		return err
	case c.version:
		_, err = io.WriteString(out, "truestack, standing in for llvm-symbolizer and GNU addr2line\n")
		return err
	}
	for _, flag := range c.ignored {
		warn(fmt.Errorf("ignoring the flag %s", flag))
	}
	c.options.Warn = warn
	s := &server{config: c, files: symbols.Files{Options: c.options}, warn: warn, warned: map[string]bool{}}
	defer s.files.Close()
	if len(c.requests) > 0 {
		_, err = out.Write(s.answerArguments())
	} else {
		err = converse(in, out, s.answer, func(*replies, []byte) {}) // no request is overlong
	}
	if err == nil && c.object != "" && (s.last.err != nil || s.files.Failed()) {
		return ErrNoFile
	}
	return err
}

// ErrNoFile reports that the file could not be read. The cause has been given as a warning.
var ErrNoFile = errors.New("the file cannot be read")

func (s *server) answerArguments() []byte {
	var replies [][]byte
	for _, arg := range s.requests {
		replies = append(replies, s.reply(nil, s.parse([]byte(arg))))
	}
	if s.style != styleJSON {
		return bytes.Join(replies, nil)
	}
	return s.finishJSON(fmt.Appendf(nil, "[%s]", bytes.Join(replies, []byte(","))), 0)
}

func (s *server) answer(to *replies, line []byte) {
	r := s.parse(line)
	if r.command != commandCode || r.table == nil || !r.hasAddress {
		to.add(func(out, _ []byte) []byte { return s.wholeReply(out, r) }, line)
		return
	}
	if r.module != s.described {
		to.settle()
		module := r.module
		s.described = module
		s.describe = func(out []byte, table *symbols.Table, addr uint64) []byte {
			return s.wholeReply(out, request{module: module, addr: addr, hasAddress: true, table: table})
		}
	}
	to.lookUp(r.table, r.addr, s.describe)
}

// wholeReply changes nothing of the server's, so two goroutines can make the replies of a batch.
func (s *server) wholeReply(out []byte, r request) []byte {
	start := len(out)
	out = s.reply(out, r)
	if s.style == styleJSON {
		return s.finishJSON(out, start)
	}
	return out
}

func (s *server) parse(line []byte) request {
	line = bytes.TrimSpace(line)
	kind := commandCode
	for i, word := range [...]string{commandCode: "CODE ", commandData: "DATA ", commandFrame: "FRAME "} {
		if len(line) > len(word) && string(line[:len(word)]) == word {
			kind, line = command(i), bytes.TrimSpace(line[len(word):])
			break
		}
	}
	if s.object != "" {
		s.selectFile(s.object)
	} else {
		var module []byte
		module, line = cutModule(line)
		if string(module) != s.last.module || len(module) == 0 {
			s.selectFile(string(module))
		}
	}
	r := s.last
	r.command = kind
	r.addr, r.hasAddress = s.parseAddress(line, r.table)
	return r
}

// cutModule splits off a file's name, which may be quoted. Clients such as pprof do not quote one
// that has spaces.
func cutModule(line []byte) (module, rest []byte) {
	line = bytes.TrimPrefix(line, []byte("FILE:"))
	if len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
		module, rest, _ = bytes.Cut(line[1:], line[:1])
		return module, bytes.TrimSpace(rest)
	}
	if space := bytes.LastIndexAny(line, " \t"); space >= 0 {
		return bytes.TrimSpace(line[:space]), line[space+1:]
	}
	return line, nil
}

func (s *server) selectFile(module string) {
	if module == s.last.module && module != "" {
		return
	}
	s.last = request{module: module}
	if id, byID := strings.CutPrefix(module, buildIDPrefix); byID {
		s.last.table, s.last.err = s.files.OpenBuildID(id)
	} else if module != "" {
		s.last.table, s.last.err = s.files.Open(module)
	}
	if s.last.err != nil && !s.warned[module] {
		s.warned[module] = true
		s.warn(s.last.err)
	}
}

// parseAddress reads a number, or a symbol with an optional offset.
func (s *server) parseAddress(text []byte, table *symbols.Table) (uint64, bool) {
	if space := bytes.IndexByte(text, ' '); space >= 0 {
		text = text[:space]
	}
	if s.tool == Addr2line || bytes.HasPrefix(text, []byte("0x")) {
		if addr, ok := ParseHex(text); ok {
			return addr, true
		}
	} else if addr, err := strconv.ParseUint(string(text), 0, 64); err == nil {
		return addr, true
	}
	name, suffix, hasOffset := strings.Cut(string(text), "+")
	offset, err := strconv.ParseUint(suffix, 0, 64)
	// perf sends a comma after every address, which must not cost a search.
	if table == nil || name == "" || name == "," || hasOffset && err != nil {
		return 0, false
	}
	addr, found := table.AddressOf(name)
	if !found {
		return 0, false
	}
	return addr + offset, true
}

// linkAddress applies the flags that say what addresses count from.
func (s *server) linkAddress(r *request) uint64 {
	addr, file := r.addr-s.adjust, r.table.File()
	if s.relative {
		base, _ := file.Extent()
		addr += base
	}
	if s.section != "" {
		section := file.Section(s.section)
		if section == nil || addr >= section.Size {
			return math.MaxUint64
		}
		addr += section.Addr
	}
	if file.Machine == elf.EM_AARCH64 && !s.keepTags {
		addr = uint64(int64(addr) << 8 >> 8)
	}
	return addr
}

func (s *server) reply(out []byte, r request) []byte {
	var w writer = textWriter{s.config}
	if s.style == styleJSON {
		w = jsonWriter{s.config}
	}
	usable := r.table != nil && r.hasAddress
	switch r.command {
	case commandData:
		var global symbols.Global
		if usable {
			global = r.table.Global(s.linkAddress(&r))
		}
		if s.demangle {
			global.Linkage = source.Signature(global.Linkage)
		}
		return w.data(out, r, global)
	case commandFrame:
		var locals []dwarf.Local
		if usable {
			locals = r.table.Locals(s.linkAddress(&r))
		}
		return w.frame(out, r, locals)
	}
	var reply []byte
	if usable && r.table.Visit(s.linkAddress(&r), func(frames []source.Frame) { reply = w.code(out, r, s.choose(frames)) }) {
		return reply
	}
	return w.code(out, r, s.choose(nil))
}

// A writer appends the replies of one style.
type writer interface {
	code(out []byte, r request, frames []source.Frame) []byte
	data(out []byte, r request, global symbols.Global) []byte
	frame(out []byte, r request, locals []dwarf.Local) []byte
}

var unknownFrames = []source.Frame{{Function: source.NewFunction("", nil)}}

// choose returns the frames to show, of which there is at least one.
func (c *config) choose(frames []source.Frame) []source.Frame {
	switch {
	case len(frames) == 0:
		return unknownFrames
	case c.inlines:
		return frames
	case c.style == styleLLVM || c.style == styleJSON:
		// LLVM pairs the innermost line with the function that holds the code.
		frames[0].Function, frames[0].Start = frames[len(frames)-1].Function, frames[len(frames)-1].Start
	}
	return frames[:1]
}

func (c *config) functionName(f *source.Function) string {
	switch {
	case c.names == namesNone:
		return ""
	case c.names == namesShort && f.Short != "":
		return f.Short
	case c.demangle:
		return f.Signature()
	}
	return f.Linkage
}

func (c *config) fileName(path string) string {
	if c.basenames {
		return path[strings.LastIndexByte(path, '/')+1:]
	}
	return path
}
