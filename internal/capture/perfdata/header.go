// Package perfdata reads what "perf record" writes: a file, or the form that it sends down a pipe,
// either of them compressed or not.
package perfdata

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

const (
	magic, swappedMagic, firstMagic = "PERFILE2", "2ELIFREP", "PERFFILE"

	pipeHeaderSize, fileHeaderSize = 16, 104

	maxEvents  = 4096
	maxSection = 64 << 20 // of the header
	maxAttrs   = 4 << 20
	maxText    = 4 << 20 // of a section that has only text
	maxIDs     = 1 << 22
)

// The optional sections of the header that are read.
const (
	featureBuildIDs    = 2
	featureHost        = 3
	featureMachine     = 6
	featureCommandLine = 11
	featureEventNames  = 12
	featureSampleTimes = 21
	featureDirectory   = 24
	featureClock       = 29
)

// Recognize reports whether a file that starts so came from perf.
func Recognize(head []byte) bool {
	return len(head) >= len(magic) && slices.Contains([]string{magic, swappedMagic, firstMagic}, string(head[:len(magic)]))
}

// IsPipe reports whether it has the form that can be read from start to end.
func IsPipe(head []byte) bool {
	r := wire.At(head, uint64(len(magic)))
	return r.U64() == pipeHeaderSize
}

// A Recording is a perf.data whose header has been read.
type Recording struct {
	Events  []*Event
	Command string // what perf ran, or else its own command line
	// Start is the wall-clock time at which the samples' clock read StartClock, if perf noted that.
	Start      time.Time
	StartClock uint64
	// The name of the machine, and the times of the samples. Each is zero if perf did not note it.
	Host                    string
	FirstSample, LastSample uint64
	// HasParts says that the samples are in other files, as "perf record --threads" leaves them.
	HasParts bool

	// Replay sets these.
	Kernel Kernel
	Lost   uint64

	machine  string // as uname gives it, or empty
	byID     map[uint64]*Event
	idBytes  int               // of all events
	buildIDs map[string]string // by path; empty for one that several builds had
	// The largest tables wait for Replay, so that a file which is refused costs little.
	readBuildIDs func()
	parts        []source // of the records
	warn         func(error)
	cut          bool
}

// A Kernel is the one that was running. Unknown fields are zero.
type Kernel struct {
	BuildID    string
	Anchor     string // a symbol, such as "_text"
	AnchorAddr uint64
}

func newRecording(head []byte, warn func(error)) (*Recording, error) {
	switch {
	case bytes.HasPrefix(head, []byte(swappedMagic)):
		return nil, errors.New("it comes from a big-endian machine, which is not supported")
	case !bytes.HasPrefix(head, []byte(magic)):
		return nil, errors.New("it comes from a perf older than 3.4; record again with a newer one")
	}
	return &Recording{byID: map[uint64]*Event{}, buildIDs: map[string]string{}, warn: warn, readBuildIDs: func() {}}, nil
}

var errCutHeader = errors.New("its header is cut short or damaged; copy or record it again")

// OpenPipe reads the records that start the pipe form, and stand for a header there.
func OpenPipe(pipe io.Reader, warn func(error)) (*Recording, error) {
	return openPipeForm(newStreamSource(pipe), warn)
}

func openPipeForm(records source, warn func(error)) (*Recording, error) {
	rec, err := newRecording(records.peek(0, pipeHeaderSize), warn)
	if err != nil {
		return nil, err
	}
	rec.parts = []source{records}
	records.advance(pipeHeaderSize)
	for {
		h, ok := peekHeader(records)
		if !ok || h.kind < firstToolRecord || h.isCompressed() {
			break
		}
		if !rec.readToolRecord(records, h) {
			break
		}
	}
	if len(rec.Events) == 0 {
		return nil, errCutHeader
	}
	return rec, nil
}

// OpenFile reads the header of either form and, of the file form, the sections that follow the records.
func OpenFile(file io.ReaderAt, size int64, warn func(error)) (*Recording, error) {
	section := func(offset, length uint64) []byte {
		if length > maxSection || offset > uint64(size) {
			return nil
		}
		data := make([]byte, min(length, uint64(size)-offset))
		n, _ := file.ReadAt(data, int64(offset)) // a section that is short fails when it is parsed
		return data[:n]
	}
	head := section(0, fileHeaderSize)
	if IsPipe(head) {
		return openPipeForm(newFileSource(file, 0, size), warn)
	}
	rec, err := newRecording(head, warn)
	if err != nil {
		return nil, err
	}
	r := wire.At(head, pipeHeaderSize)
	entrySize, attrs := r.U64(), wire.NewReader(section(r.U64(), min(r.U64(), maxAttrs)))
	dataAt, dataSize := r.U64(), r.U64()
	r.Skip(16) // a section that has been empty since 2013
	features := r.U64()
	const sectionSize = 16
	for idsLeft := uint64(8 * maxIDs); entrySize > sectionSize && attrs.Len() >= int(min(entrySize, maxSection+1)); {
		attr, offset, length := attrs.Bytes(entrySize-sectionSize), attrs.U64(), min(attrs.U64(), idsLeft)
		idsLeft -= length
		rec.addEvent(attr, section(offset, length))
	}
	if r.Failed() || len(rec.Events) == 0 || dataAt > uint64(size) {
		return nil, errCutHeader
	}
	// perf fills in the size, and adds the other sections, only when it ends in good order.
	rec.cut = dataSize == 0 || dataSize > uint64(size)-dataAt
	if rec.cut {
		dataSize = uint64(size) - dataAt
	}
	rec.HasParts = features&(1<<featureDirectory) != 0
	rec.parts = []source{newFileSource(file, int64(dataAt), int64(dataAt+dataSize))}
	table := wire.NewReader(section(dataAt+dataSize, 64*sectionSize))
	for feature := range uint64(featureClock + 1) {
		if features&(1<<feature) != 0 {
			offset, length := table.U64(), table.U64()
			rec.cut = rec.cut || table.Failed() || offset+length > uint64(size)
			if !rec.cut {
				rec.noteFeature(feature, func(limit uint64) []byte { return section(offset, min(length, limit)) })
			}
		}
	}
	return rec, nil
}

// AddPart adds one of the files that hold the samples.
func (rec *Recording) AddPart(file io.ReaderAt, size int64) {
	rec.parts = append(rec.parts, newFileSource(file, 0, size))
}

func (rec *Recording) addEvent(attr, ids []byte) {
	if len(rec.Events) == maxEvents {
		return
	}
	event := parseEvent(attr)
	event.ids = ids[:min(len(ids), 8*maxIDs-rec.idBytes)]
	rec.Events, rec.idBytes = append(rec.Events, event), rec.idBytes+len(event.ids)
}

func (rec *Recording) indexEvents() {
	for _, event := range rec.Events {
		for ; len(event.ids) >= 8; event.ids = event.ids[8:] {
			rec.byID[binary.LittleEndian.Uint64(event.ids)] = event
		}
	}
}

// noteFeature takes a section of a file, which can be read at any time.
func (rec *Recording) noteFeature(feature uint64, content func(limit uint64) []byte) {
	switch feature {
	case featureBuildIDs:
		rec.readBuildIDs = func() { rec.readFeature(feature, func() []byte { return content(maxSection) }) }
	case featureEventNames: // it lists the IDs again
		rec.readFeature(feature, func() []byte { return content(maxText + 8*maxIDs) })
	default:
		rec.readFeature(feature, func() []byte { return content(maxText) })
	}
}

func (rec *Recording) readFeature(feature uint64, content func() []byte) {
	var r wire.Reader
	text := func() string { return string(wire.CStringAt(r.Bytes(uint64(r.U32())), 0)) }
	switch feature {
	case featureBuildIDs:
		for r = wire.NewReader(content()); r.Len() > 0 && !r.Failed(); {
			h := readHeader(&r)
			rec.addBuildID(h, r.Bytes(uint64(h.size-headerSize)))
		}
	case featureHost:
		r = wire.NewReader(content())
		rec.Host = text()
	case featureSampleTimes:
		r = wire.NewReader(content())
		rec.FirstSample, rec.LastSample = r.U64(), r.U64()
	case featureMachine:
		r = wire.NewReader(content())
		rec.machine = text()
	case featureCommandLine:
		var args []string
		r = wire.NewReader(content())
		for left := r.U32(); left > 0 && !r.Failed(); left-- {
			args = append(args, text())
		}
		rec.Command = strings.Join(args[slices.Index(args, "--")+1:], " ")
	case featureEventNames:
		r = wire.NewReader(content())
		count, attrSize := r.U32(), r.U32()
		for _, event := range rec.Events[:min(uint64(count), uint64(len(rec.Events)))] {
			r.Skip(uint64(attrSize))
			ids, name := r.U32(), text()
			r.Skip(8 * uint64(ids))
			if name != "" {
				event.Name = name
			}
		}
	case featureClock:
		r = wire.At(content(), 8) // after the version and the clock's ID
		if wall, clock := r.U64(), r.U64(); !r.Failed() {
			rec.Start, rec.StartClock = time.Unix(0, int64(wall)), clock
		}
	}
}

func (rec *Recording) addBuildID(h header, body []byte) {
	const room, miscHasSize, kernelPath = 20, 1 << 15, "[kernel.kallsyms]"
	r := wire.At(body, 4) // after a process ID
	id, size, path := r.Bytes(room), r.U32()&0xff, string(r.CString())
	if r.Failed() || h.misc&miscMode > miscUser || len(rec.buildIDs) == maxIDs { // other modes are a guest's
		return
	}
	if h.misc&miscHasSize != 0 {
		id = id[:min(size, room)]
	}
	build := hex.EncodeToString(id)
	if earlier, seen := rec.buildIDs[path]; seen && earlier != build {
		rec.buildIDs[path] = ""
	} else {
		rec.buildIDs[path] = build
	}
	// perf gives the path of a vmlinux if it found one.
	if path == kernelPath || h.misc&miscMode == miscKernel && strings.Contains(path, "vmlinux") {
		rec.Kernel.BuildID = build
	}
}

// HasSeveralBuilds reports whether different files had a path, as in containers. perf does not say
// which of them a mapping held.
func (rec *Recording) HasSeveralBuilds(path string) bool {
	id, seen := rec.buildIDs[path]
	return seen && id == ""
}
