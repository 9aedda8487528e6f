package core

import (
	"bytes"
	stdelf "debug/elf"
	"errors"
	"fmt"
	"math"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

const (
	noteStatus  = 1
	noteProcess = 3
	noteAuxv    = 6
	noteSignal  = 0x53494749
	noteFiles   = 0x46494c45

	// maxNotes allows for well over 100,000 threads, and bounds a file that lists one segment often.
	maxNotes = 1 << 20
)

// fatalSignals are those that dump a core, as Linux numbers them. Any other is a debugger's doing.
var fatalSignals = map[uint32]string{
	3: "SIGQUIT", 4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 11: "SIGSEGV",
	24: "SIGXCPU", 25: "SIGXFSZ", 31: "SIGSYS",
}

func (c *Core) readNotes(file *elf.File) error {
	count, seen := 0, map[uint32]bool{}
	var general []byte // of the thread that the notes are now about
	for note := range file.Notes() {
		count++
		if count > maxNotes {
			return errors.New("it has over a million notes")
		}
		switch {
		case note.Owner != "LINUX" || general == nil:
		case note.Type == c.Machine.ThreadSet:
			c.Machine.Decode(general, note.Data, &c.Threads[len(c.Threads)-1])
		case note.Type == machine.SignatureSet:
			c.Machine = c.Machine.WithSignatures(note.Data)
		}
		// A debugger describes the signal of every thread, but only the first one's ended the process.
		if note.Owner != "CORE" || seen[note.Type] && note.Type != noteStatus {
			continue
		}
		seen[note.Type] = true
		switch note.Type {
		case noteStatus:
			general = c.readStatus(note.Data)
		case noteProcess:
			c.readProcess(note.Data)
		case noteAuxv:
			c.readAuxv(note.Data)
		case noteSignal:
			c.readSignal(note.Data)
		case noteFiles:
			c.readFiles(note.Data)
		}
	}
	return nil
}

// readStatus reads a struct elf_prstatus, and returns its register set, or nil if it has none.
func (c *Core) readStatus(data []byte) []byte {
	word := uint64(c.Machine.WordSize())
	r := wire.At(data, 12)
	signal := uint32(r.U16())
	r.Skip(2 + 2*word) // padding, pending and blocked signals
	thread := capture.Stopped{TID: int(int32(r.U32()))}
	r.Skip(12 + 8*word) // more IDs, and times
	general := r.Rest()
	if !c.Machine.Decode(general, nil, &thread) {
		return nil
	}
	if len(c.Threads) == 0 {
		c.Signal, thread.Signal = fatalSignals[signal], fatalSignals[signal]
	}
	thread.Snapshot.Time = math.MaxInt64 // after all that a runtime has logged
	c.Threads = append(c.Threads, thread)
	return general
}

// readProcess reads a struct elf_prpsinfo from its end, which is the same on every CPU.
func (c *Core) readProcess(data []byte) {
	const idsSize, nameSize, argumentsSize = 16, 16, 80
	r := wire.At(data, uint64(len(data)-idsSize-nameSize-argumentsSize))
	c.PID = int(int32(r.U32()))
	r.Skip(idsSize - 4)
	name, _, _ := bytes.Cut(r.Bytes(nameSize), []byte{0})
	c.Name = string(name)
	// Four bytes of state and a word of flags come first. Only x86 still has 16-bit user IDs here.
	r = wire.At(data, 2*uint64(c.Machine.WordSize()))
	if c.Machine.CPU.Machine() == stdelf.EM_386 {
		c.UID = int(r.U16())
	} else {
		c.UID = int(r.U32())
	}
}

func (c *Core) readAuxv(data []byte) {
	values := elf.ParseAuxv(data, c.Machine.WordSize())
	c.Entry = values[elf.AuxEntry]
	c.ProgramPath = values[elf.AuxProgramPath]
	c.VDSO = values[elf.AuxVDSO]
}

// readSignal reads a siginfo_t.
func (c *Core) readSignal(data []byte) {
	const byKill, byTgkill, byKernel = 0, -6, 0x80
	r := wire.NewReader(data)
	signal, _, code := r.U32(), r.U32(), int32(r.U32())
	r.Skip(uint64(c.Machine.WordSize() - 4))
	detail := r.Uint(c.Machine.WordSize())
	if r.Failed() || len(c.Threads) != 1 || c.Signal == "" || fatalSignals[signal] != c.Signal {
		return
	}
	switch sender := int(int32(detail)); {
	case code > 0 && code != byKernel:
		c.Threads[0].Signal += fmt.Sprintf(" at address %#x", detail)
	case (code == byKill || code == byTgkill) && sender != 0 && sender != c.PID:
		c.Threads[0].Signal += fmt.Sprintf(" from process %d", sender)
	}
}

func (c *Core) readFiles(data []byte) {
	word := c.Machine.WordSize()
	r := wire.NewReader(data)
	count, pageSize := r.Uint(word), r.Uint(word)
	if count > min(maxSegments, uint64(r.Len()/(3*word))) {
		return
	}
	files := make([]capture.Mapping, count)
	for i := range files {
		files[i] = capture.Mapping{Start: r.Uint(word), End: r.Uint(word), Offset: r.Uint(word) * pageSize}
	}
	for i := range files {
		files[i].Path = string(r.CString())
	}
	if !r.Failed() {
		c.Files = disjoint(files, func(m capture.Mapping) (uint64, uint64) { return m.Start, m.End })
	}
}
