package ruby

import (
	stdelf "debug/elf"
	"errors"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

const (
	word = 8
	none = -1 // the version has no such field
)

// series are the versions that are read, in the order of each field's columns.
var series = [...]string{"3.1", "3.2", "3.3", "3.4", "4.0"}

// A layout has the offsets and ways of one series. testdata/ruby/offsets.c says which field each is.
type layout struct {
	threadContext, threadName int64
	frameSize, frameJITReturn int64

	bodyLines, bodyAttributes int64

	singletonFlag, classAttached, className int64
	// Until 3.2 a class keeps those two among its instance variables: in a table, and then by its shape.
	classExtension, classVariables, machineShapes int64

	embeddedText int64 // in a short string
	oldFlags     int64 // of an object that has survived three collections

	// hasFixnumLines says that the first line of some code is a Ruby integer, and not C's.
	hasFixnumLines bool
	// publishesEarly says that YJIT makes a frame the innermost before it fills it in.
	publishesEarly bool
	// fillsFramesFirst says that no compiler can make the interpreter do so.
	fillsFramesFirst bool
	// mergesRescues says that a backtrace shows a rescue or ensure clause in the place of its method.
	mergesRescues bool
	// hidesInternals says that a backtrace shows each of Ruby's own methods as if it were in C.
	hidesInternals bool
}

type field struct {
	name    string
	offset  *int64
	offsets [len(series)]int64
}

func (l *layout) fields() []field {
	return []field{
		{"threadContext", &l.threadContext, [...]int64{40, 48, 48, 48, 48}},
		{"threadName", &l.threadName, [...]int64{352, 304, 432, 448, 456}},
		{"frameSize", &l.frameSize, [...]int64{64, 64, 56, 56, 56}},
		{"frameJITReturn", &l.frameJITReturn, [...]int64{56, 56, 48, 48, 48}},
		{"bodyLines", &l.bodyLines, [...]int64{120, 112, 112, 112, 112}},
		{"bodyAttributes", &l.bodyAttributes, [...]int64{none, none, none, 260, none}},
		{"singletonFlag", &l.singletonFlag, [...]int64{1 << 12, 1 << 12, 1 << 12, 1 << 13, 1 << 13}},
		{"classAttached", &l.classAttached, [...]int64{none, none, 128, 128, 136}},
		{"className", &l.className, [...]int64{none, none, 152, 152, 152}},
		{"classExtension", &l.classExtension, [...]int64{24, none, none, none, none}},
		{"classVariables", &l.classVariables, [...]int64{8, 32, none, none, none}},
		{"machineShapes", &l.machineShapes, [...]int64{none, 376, none, none, none}},
		{"oldFlags", &l.oldFlags, [...]int64{0x60, 0x60, 0x20, 0x20, 0x20}},
		{"embeddedText", &l.embeddedText, [...]int64{16, 24, 24, 24, 24}},
	}
}

// The offsets that all these versions share.
const (
	contextStack, contextStackWords, contextFrame, contextTag = 0, 8, 16, 24
	contextSize                                               = 32 // of all that we read, as with the other sizes

	framePC, frameSP, frameCode, frameEnvironment = 0, 8, 16, 32

	// An environment's pointer is at its last word.
	environmentEntry, environmentOuter, environmentFlags = -16, -8, 0
	environmentSize                                      = 24
	specialsEntry                                        = 8 // in the object that holds $~, which takes the entry's place

	entryDefinition, entryOwner, entrySize = 16, 32, 40
	definitionCode, definitionInvoker      = 8, 16
	// sharingBits of its first word count the further entries that have it, in one place or another.
	sharingBits                                    = 0x0ffffffe_ffffffe0
	definitionID, definitionSerial, definitionSize = 32, 40, 48

	codeBody, codeSize                              = 16, 24
	bodyLength, bodyInstructions                    = 4, 8
	bodyFile, bodyLabel, bodyFirstLine              = 64, 80, 88
	linesEntries, linesCount, linesIndex, linesSize = 0, 16, 24, 32
	lineEntrySize                                   = 12

	stringLength, stringText, stringSize              = 16, 24, 40 // the smallest object holds the text of most names
	arrayLength, arrayEmbedded, arrayItems, arraySize = 16, 16, 32, 40

	tableEnd, tableEntries, tableSize                              = 40, 48, 56
	tableEntryHash, tableEntryKey, tableEntryValue, tableEntrySize = 0, 8, 16, 24
	shapeName, shapeCount, shapeType, shapeParent, shapeSize       = 8, 16, 24, 28, 32
)

const (
	deletedHash     = ^uint64(0)
	shapeOfVariable = 1
	attributeOfC    = 8 // a backtrace shows the method as if it were in C

	symbolsPerPage, symbolSize, symbolSerialShift = 512, 16, 4
	lowestObject                                  = 0x100 // nil, true and the like are below it
)

// The flags that every object starts with.
const (
	typeMask                                     = 0x1f
	classType, moduleType, stringType, arrayType = 0x02, 0x03, 0x05, 0x07
	internalTypeMask                             = 0xf01f
	specialsType, entryType, codeType            = 0x201a, 0x601a, 0x701a

	stringIsApart, arrayIsEmbedded          = 1 << 13, 1 << 13
	embeddedLengthShift, embeddedLengthMask = 14, 31 // of a string, in 3.1
	embeddedItemsShift, embeddedItemsMask   = 15, 127
)

// The flags of a control frame.
const (
	magicMask                           = 0x7fff0001
	methodMagic, blockMagic, classMagic = 0x11110001, 0x22220001, 0x33330001
	topMagic, cMethodMagic, cBlockMagic = 0x44440001, 0x55550001, 0x66660001
	evalMagic, rescueMagic, dummyMagic  = 0x77770001, 0x78880001, 0x79990001
	localFlag, finishFlag, cFrameFlag   = 0x02, 0x20, 0x80
	keywordsFlag                        = 0x400
)

func (l *layout) bodySize() int {
	return int(max(l.bodyLines+linesSize, l.bodyAttributes+4))
}

// versionOf returns "" if the file is not Ruby's.
func versionOf(file *elf.File) string {
	const longest = 32
	symbol, found := file.LookupSymbol("ruby_version")
	if !found {
		return ""
	}
	// A program that only refers to the variable can have a copy of it.
	if _, isInterpreter := file.LookupSymbol("ruby_run_node"); !isInterpreter {
		return ""
	}
	text := file.BytesAt(symbol.Value)
	return string(wire.CStringAt(text[:min(len(text), longest)], 0))
}

func layoutOf(version string, machine stdelf.Machine) (*layout, error) {
	column := slices.IndexFunc(series[:], func(s string) bool { return strings.HasPrefix(version, s+".") })
	switch {
	case column < 0:
		return nil, errors.New("and truestack reads " + series[0] + " to " + series[len(series)-1])
	case machine != stdelf.EM_X86_64:
		return nil, errors.New("which truestack reads only on x86-64")
	}
	name := series[column]
	l := &layout{
		hasFixnumLines: name == "3.1", publishesEarly: name == "3.1",
		fillsFramesFirst: name >= "3.4", mergesRescues: name >= "3.4", hidesInternals: name >= "4.0",
	}
	for _, f := range l.fields() {
		*f.offset = f.offsets[column]
	}
	return l, nil
}
