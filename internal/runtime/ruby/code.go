package ruby

import (
	"strings"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// functions is all that is remembered of a process's code.
type functions struct {
	names       *vm.Names
	ids         map[naming]vm.FunctionID
	codes       map[uint64]*code // the latest at each address
	methods     map[methodKey]method
	texts       map[string]string
	symbolNames map[uint64]string
	shapes      map[uint32][firstVariables]string
	lastStack   []lastFrame // outermost first
	weight      int         // about the bytes that all this has taken
}

func newFunctions() *functions {
	return &functions{
		names: vm.NewNames("[ruby]", "Ruby"), ids: map[naming]vm.FunctionID{}, codes: map[uint64]*code{}, methods: map[methodKey]method{},
		texts: map[string]string{}, symbolNames: map[uint64]string{}, shapes: map[uint32][firstVariables]string{},
	}
}

// forgetIfLarge starts another module of names, so that the last can be freed once no profile refers to it.
func (i *interpreter) forgetIfLarge() {
	const mostWeight = 32 << 20
	if i.weight > mostWeight {
		i.functions = newFunctions()
	}
}

const entryWeight = 200 // of anything in a map

func (i *interpreter) noteLearning(size int) {
	i.weight += entryWeight + size
	i.learntAt = clock.Now()
}

// intern spares each sample a copy of its texts.
func (f *functions) intern(data []byte) string {
	text, isKnown := f.texts[string(data)]
	if !isKnown {
		text = string(data)
		f.texts[text] = text
		f.weight += entryWeight + len(text)
	}
	return text
}

// A naming is what the name of a function is made of.
type naming struct {
	owner
	label, file string // a label is "size", "block in size" or "<class:Box>"
	firstLine   int
}

func (f *functions) functionOf(n naming) vm.FunctionID {
	id, isKnown := f.ids[n]
	if !isKnown && n.label != "" {
		id = f.names.Add(vm.Function{Name: n.qualified(), File: n.file, StartLine: n.firstLine})
		f.ids[n] = id
		f.weight += 2*entryWeight + len(n.name) + len(n.label)
	}
	return id
}

// qualified spells it as a backtrace does from 3.4.
func (n naming) qualified() string {
	if !permanentName.MatchString(n.name) {
		return n.label
	}
	method := strings.LastIndexByte(n.label, ' ') + 1
	separator := "#"
	if n.isSingleton {
		separator = "."
	}
	return n.label[:method] + n.name + separator + n.label[method:]
}

// A header is the part of an instruction sequence that never changes, but for what the collector moves.
type header struct {
	body, instructions, lineEntries, lineIndex uint64
	length, lineCount, firstLine               uint32
	isShownAsC                                 bool
}

// A code is an instruction sequence, as a sample has shown it.
type code struct {
	addr uint64
	header
	label, file string
	lines       *lineTable // nil until it is read
}

// readHeader also returns the objects that hold the label and the file.
func (l *layout) readHeader(from *source, addr uint64) (h header, label, file uint64, ok bool) {
	object := from.object(addr, codeSize)
	if wordAt(object, 0)&internalTypeMask != codeType {
		return h, 0, 0, false
	}
	h.body = wordAt(object, codeBody)
	body := from.read(h.body, l.bodySize())
	if body == nil {
		return h, 0, 0, false
	}
	h.instructions = wordAt(body, bodyInstructions)
	h.length = intAt(body, bodyLength)
	h.lineEntries = wordAt(body, l.bodyLines+linesEntries)
	h.lineIndex = wordAt(body, l.bodyLines+linesIndex)
	h.lineCount = intAt(body, l.bodyLines+linesCount)
	h.firstLine = intAt(body, bodyFirstLine)
	if l.hasFixnumLines {
		h.firstLine = uint32(int32(h.firstLine) >> 1)
	}
	h.isShownAsC = l.bodyAttributes != none && intAt(body, l.bodyAttributes)&attributeOfC != 0
	return h, wordAt(body, bodyLabel), wordAt(body, bodyFile), true
}

// fileName takes a string, or an array of the name as it was given and the real one.
func (i *interpreter) fileName(from *source, file uint64) string {
	if head := from.object(file, stringSize); wordAt(head, 0)&typeMask == arrayType {
		file = wordAt(head, arrayEmbedded)
	}
	return i.text(from, file)
}

func (i *interpreter) codeOf(addr uint64, h header, label, file string) *code {
	c := i.codes[addr]
	if c == nil || c.header != h || c.label != label || c.file != file {
		c = &code{addr: addr, header: h, label: label, file: file}
		i.codes[addr] = c
		i.noteLearning(0)
	}
	return c
}

// holds reports whether a control frame's pc, which is that of the next instruction, belongs to the code.
func (c *code) holds(pc uint64) bool { return pc-c.instructions <= uint64(c.length)*word }

// lineAt returns 0 if the pc is not the code's, or the code has been freed.
func (i *interpreter) lineAt(c *code, pc uint64) int {
	if !c.holds(pc) {
		return 0
	}
	if c.lines == nil {
		if !i.isStillThere(c) {
			return 0
		}
		lines := readLines(&i.live, &c.header)
		if lines == nil || !i.isStillThere(c) {
			return 0
		}
		c.lines = lines
		i.noteLearning(len(lines.entries) + len(lines.index))
	}
	return c.lines.at(max((pc-c.instructions)/word, 1) - 1)
}

// isStillThere reports whether the code that a sample showed is alive now.
func (i *interpreter) isStillThere(c *code) bool {
	now := i.now()
	h, label, file, ok := i.readHeader(now, c.addr)
	return ok && h == c.header && i.text(now, label) == c.label && i.fileName(now, file) == c.file
}
