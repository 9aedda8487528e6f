// Package perfrecord decodes the records in which Linux's perf events tell of mappings and threads.
// They are the same in a live ring and in a perf.data file.
package perfrecord

import (
	"bytes"
	"encoding/hex"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// The kinds of record, from enum perf_event_type.
const (
	Mmap        = 1
	Lost        = 2
	Comm        = 3
	Exit        = 4
	Fork        = 7
	Sample      = 9
	Mmap2       = 10
	LostSamples = 13
)

// The flags of a record. What one means depends on the kind.
const (
	miscMmapData    = 1 << 13
	miscMmapBuildID = 1 << 14
	miscCommExec    = 1 << 13
)

// A Change is a record about a mapping or a thread.
type Change struct {
	Kind uint32
	Misc uint16
	Time uint64
	Body []byte // what follows the header
}

// Deliver tells the handler of the change. It passes over other records, and mappings of data.
func (c *Change) Deliver(handler capture.Handler) {
	switch c.Kind {
	case Mmap, Mmap2:
		if thread, m := c.Mapping(); m.Executable {
			handler.Map(c.Time, thread, m)
		}
	case Comm:
		r := wire.NewReader(c.Body)
		thread := ReadThread(&r)
		if c.Misc&miscCommExec != 0 {
			handler.Exec(c.Time, thread)
		}
		handler.Rename(thread, string(r.CString()))
	case Fork:
		parent, child := c.Relatives()
		handler.Fork(c.Time, parent, child)
	case Exit:
		_, thread := c.Relatives()
		handler.Exit(c.Time, thread)
	}
}

// Mapping reads a record of a mapping. One that makes no sense is not executable.
func (c *Change) Mapping() (capture.Thread, capture.Mapping) {
	const protExec = 4
	r := wire.NewReader(c.Body)
	thread := ReadThread(&r)
	m := capture.Mapping{Start: r.U64(), Executable: c.Misc&miscMmapData == 0}
	m.End, m.Offset = m.Start+r.U64(), r.U64()
	if c.Kind == Mmap2 {
		identity := r
		m.File = capture.FileID{Major: r.U32(), Minor: r.U32(), Inode: r.U64(), Generation: r.U64()}
		if id, ok := readBuildID(&identity); ok && c.Misc&miscMmapBuildID != 0 {
			m.File, m.BuildID = capture.FileID{}, id
		}
		// An early perf left the protection out of the records that it made up.
		if protection := r.U32(); protection != 0 && protection&protExec == 0 {
			m.Executable = false
		}
		r.Skip(4) // flags
	}
	m.Path = string(r.CString())
	m.Executable = m.Executable && !r.Failed() && m.Start < m.End
	return thread, m
}

// readBuildID reports whether the bytes can be one. While one profiler asks for build IDs, some kernels
// flag every other's records so too, though those hold a device and an inode.
func readBuildID(r *wire.Reader) (string, bool) {
	const room, smallest = 20, 8
	size, id := r.U32()&0xff, r.Bytes(room)
	if size < smallest || int(size) > len(id) || len(bytes.TrimRight(id, "\x00")) > int(size) {
		return "", false
	}
	return hex.EncodeToString(id[:size]), true
}

// ReadThread reads a process ID and a thread ID.
func ReadThread(r *wire.Reader) capture.Thread {
	return capture.Thread{PID: int(int32(r.U32())), TID: int(int32(r.U32()))}
}

// Relatives reads a fork or an exit.
func (c *Change) Relatives() (parent, thread capture.Thread) {
	r := wire.NewReader(c.Body)
	thread.PID, parent.PID, thread.TID, parent.TID = int(r.U32()), int(r.U32()), int(r.U32()), int(r.U32())
	return parent, thread
}
