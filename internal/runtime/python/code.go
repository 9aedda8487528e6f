package python

import (
	"bytes"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// functions is all that is remembered of a process's code.
type functions struct {
	names *vm.Names
	codes map[uint64]*code // the latest at each address
	qualifier
	weight int // about the bytes that all this has taken
}

func newFunctions() *functions {
	return &functions{names: vm.NewNames("[python]", "Python"), codes: map[uint64]*code{}, qualifier: newQualifier()}
}

// forgetIfLarge starts another module of names, so that the last can be freed once no profile refers to it.
func (i *interpreter) forgetIfLarge() {
	const mostWeight = 32 << 20
	if i.weight > mostWeight {
		i.functions = newFunctions()
	}
}

// A header is the part of a code object that never changes.
type header struct {
	kind, name, file, lines                uint64
	size                                   uint64 // of the bytecode, from 3.11
	firstLine, flags, version, firstTraced int32
}

func (l *layout) headerOf(data []byte) header {
	h := header{
		kind: wordAt(data, l.objectType), name: wordAt(data, l.codeName), file: wordAt(data, l.codeFile), lines: wordAt(data, l.codeLines),
		firstLine: intAt(data, l.codeFirstLine), flags: intAt(data, l.codeFlags),
		version: intAt(data, l.codeVersion), firstTraced: intAt(data, l.codeFirstTraced),
	}
	if l.minor >= 11 {
		h.size = wordAt(data, l.objectSize)
	}
	return h
}

// A code is a code object, as a sample has shown it.
type code struct {
	addr uint64
	header
	nameText, fileText text
	linesStart         []byte // what the plan has copied of the table
	copies             uint64 // of the bytecode, at the latest sample

	function     vm.FunctionID
	startsThread bool
	stepsTasks   bool
	table        lineTable
	hasAllLines  bool
}

// A sampledFile is the name of a file at an address, in the sample that is being read.
type sampledFile struct {
	addr uint64
	text
}

// codeAt returns nil if the plan has not copied the object.
func (r *chainReader) codeAt(addr uint64, frame []byte) *code {
	data, wasCopied := r.copied.Bytes(addr, int(r.codeEnd))
	if !wasCopied {
		return nil
	}
	h := r.headerOf(data)
	name := r.textAt(h.name, r.copied.Bytes)
	if h.file != r.file.addr {
		r.file = sampledFile{h.file, r.textAt(h.file, r.copied.Bytes)}
	}
	var linesStart []byte
	var linesSize uint64
	if h.flags&isFunction == 0 || len(r.file.data) > 0 && r.file.data[0] == evaluatedMark {
		linesSize, _ = r.copied.Word(h.lines + uint64(r.objectSize))
		linesStart, _ = r.copied.Bytes(h.lines+uint64(r.bytesData), int(min(linesSize, plan.MaxCopy)))
	}
	c := r.codes[addr]
	if c == nil || c.header != h || !c.nameText.equals(name) || !c.fileText.equals(r.file.text) || !bytes.Equal(c.linesStart, linesStart) {
		c = &code{addr: addr, header: h, nameText: name.clone(), fileText: r.file.clone(), linesStart: bytes.Clone(linesStart)}
		c.table = r.decodeLines(linesStart, h.firstLine)
		c.hasAllLines = linesSize != 0 && linesSize == uint64(len(linesStart))
		r.learn(c, frame)
	}
	if r.isFreeThreaded {
		c.copies = wordAt(data, r.codeCopies)
	}
	return c
}

func (r *chainReader) learn(c *code, frame []byte) {
	const overhead = 400
	r.codes[c.addr] = c
	r.weight += overhead + 2*(len(c.nameText.data)+len(c.fileText.data)) + c.table.size()
	f := vm.Function{Name: r.spell(c.name, c.nameText), File: r.spell(c.file, c.fileText), StartLine: int(c.firstLine)}
	if f.Name == "" {
		c.function = vm.UnknownFunction
		return
	}
	c.startsThread = strings.HasSuffix(f.File, "/threading.py") && (f.Name == "Thread._bootstrap" || f.Name == "_bootstrap")
	c.stepsTasks = strings.HasSuffix(f.File, "/asyncio/events.py") && f.Name == "Handle._run"
	if r.minor < 11 {
		f.Name = r.qualify(f, wordAt(frame, r.frameGlobals))
	}
	c.function = r.names.Add(f)
}

// spell returns a string as it was at the sample. An interrupt cannot fetch a page of the interpreter's file
// that has not been touched, but a string there never changes.
func (i *interpreter) spell(addr uint64, copied text) string {
	if copied.width == 0 && i.image.Moved(i.bias).Contains(addr) {
		return i.str(addr)
	}
	return copied.String()
}

// lineAt returns 0 if the instruction has no line, or its code has been freed.
func (i *interpreter) lineAt(c *code, instruction int64) int {
	if instruction < 0 {
		return int(c.firstLine)
	}
	line, found := c.table.at(instruction)
	if !found && !c.hasAllLines && i.readLines(c) {
		line, found = c.table.at(instruction)
	}
	if !found && c.hasAllLines && i.minor == 9 {
		return c.table.lastLine
	}
	return line
}

func (i *interpreter) readLines(c *code) bool {
	if !i.isStillThere(c) {
		return false
	}
	start, size := c.lines+uint64(i.bytesData), i.word(c.lines, i.objectSize)
	data := i.Span(start, start+size)
	if uint64(len(data)) != size || !bytes.HasPrefix(data, c.linesStart) || !i.isStillThere(c) {
		return false
	}
	c.table = i.decodeLines(data, c.firstLine)
	c.hasAllLines = true
	i.weight += c.table.size()
	return true
}

// isStillThere reports whether the object that a sample showed is alive now.
func (i *interpreter) isStillThere(c *code) bool {
	data := i.Peek(c.addr, uint64(i.codeEnd))
	if len(data) < int(i.codeEnd) || !i.isAlive(data) || i.headerOf(data) != c.header {
		return false
	}
	isSame := func(addr uint64, copied text) bool { return copied.width == 0 || copied.equals(i.textAt(addr, i.peek)) }
	return isSame(c.name, c.nameText) && isSame(c.file, c.fileText)
}
