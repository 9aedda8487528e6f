package objfile

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/process/mapfile"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// An Opener finds the module that a mapping of a file, or of the vdso, holds.
type Opener func(mapping capture.Mapping) (*Module, error)

// LiveOpener opens the very files that a thread on this machine had mapped at the given time.
func (ms *Modules) LiveOpener(thread capture.Thread, mappedAt time.Time) Opener {
	return func(mapping capture.Mapping) (*Module, error) {
		if mapping.Path == capture.VDSO {
			return ms.liveVDSO(thread.PID, mapping)
		}
		return ms.openLive(thread, mapping, mappedAt)
	}
}

// A mappedFile is what a mapping says of its file. While we hold a file open no other can get its
// inode, but on some file systems others already have the same number: see [mapfile.Open].
type mappedFile struct {
	id   capture.FileID
	path string
}

// A heldFile is a file that a module keeps open.
type heldFile struct {
	module   *Module
	hasOwnID bool
}

func (ms *Modules) openLive(thread capture.Thread, mapping capture.Mapping, mappedAt time.Time) (*Module, error) {
	key := mappedFile{mapping.File, capture.TrimDeleted(mapping.Path)}
	isCurrent := func(m *Module) bool { return !m.File.Changed() && !writtenSince(m.File.ModTime(), mappedAt) }
	for _, held := range ms.byFile[key] {
		if held.hasOwnID && isCurrent(held.module) {
			return held.module, nil
		}
	}
	file, hasOwnID, err := mapfile.Open(thread, mapping)
	if err != nil {
		return ms.fromMemory(thread, mapping, err)
	}
	image, err := mapped.Map(file)
	if err != nil {
		return nil, err
	}
	info := image.Info()
	if writtenSince(info.ModTime(), mappedAt) {
		return nil, errors.Join(errors.New("it was overwritten after it was mapped"), image.Close())
	}
	for _, held := range ms.byFile[key] {
		if held.module.wasOpenedAs(info) && isCurrent(held.module) {
			return held.module, image.Close()
		}
	}
	parsed, err := elf.FromMapped(key.path, image)
	if err != nil {
		return nil, err
	}
	module, err := ms.Add(parsed, mapfile.Root(thread.TID))
	if err != nil {
		return nil, err
	}
	if module.File == parsed {
		module.opened = info
	}
	if module.wasOpenedAs(info) { // and not a copy with the same build ID
		ms.byFile[key] = append(ms.byFile[key], heldFile{module, hasOwnID})
	}
	return module, nil
}

func (m *Module) wasOpenedAs(info os.FileInfo) bool {
	return m.opened != nil && os.SameFile(m.opened, info) && m.opened.ModTime().Equal(info.ModTime())
}

// writtenSince ignores a time in the future, which comes from a wrong clock and not from a write.
func writtenSince(modified, since time.Time) bool {
	return modified.After(since) && !modified.After(time.Now())
}

// liveVDSO reads our own vdso: the kernel gives the same one to every 64-bit process. That of a
// 32-bit process can only come from the process.
func (ms *Modules) liveVDSO(pid int, mapping capture.Mapping) (_ *Module, err error) {
	if mapping.End <= 1<<32 {
		return ms.readVDSO(pid, mapping)
	}
	if ms.vdso == nil {
		own, _, _ := procfs.Maps(os.Getpid())
		i := slices.IndexFunc(own, func(m capture.Mapping) bool { return m.Path == capture.VDSO })
		if i < 0 {
			return nil, errors.New("truestack has none of its own to read")
		}
		ms.vdso, err = ms.readVDSO(os.Getpid(), own[i])
	}
	return ms.vdso, err
}

func (ms *Modules) readVDSO(pid int, mapping capture.Mapping) (*Module, error) {
	const largest = 1 << 20
	memory := procfs.Memory{PID: pid}
	defer memory.Close()
	data := make([]byte, min(mapping.End-mapping.Start, largest))
	if _, err := memory.ReadAt(data, int64(mapping.Start)); err != nil {
		return nil, err
	}
	file, err := elf.Parse(capture.VDSO, data)
	if err != nil {
		return nil, err
	}
	return ms.Add(file, "")
}

// fromMemory rebuilds a file that can no longer be opened from the process's mappings of it.
func (ms *Modules) fromMemory(thread capture.Thread, code capture.Mapping, cause error) (*Module, error) {
	const maxImageSize = 256 << 20
	mappings, _, err := procfs.Maps(thread.PID)
	if err != nil {
		return nil, cause
	}
	memory := procfs.Memory{PID: thread.PID}
	defer memory.Close()
	// A record and /proc may call one file by different devices.
	i := slices.IndexFunc(mappings, func(m capture.Mapping) bool {
		return m.Start <= code.Start && code.Start < m.End && m.Offset-m.Start == code.Offset-code.Start &&
			m.File.Inode == code.File.Inode && strings.HasSuffix(capture.TrimDeleted(m.Path), capture.TrimDeleted(code.Path))
	})
	if i < 0 {
		return nil, cause
	}
	var pieces []elf.Piece
	for _, m := range mappings {
		if m.File == mappings[i].File && m.Path == mappings[i].Path {
			pieces = append(pieces, elf.Piece{Addr: m.Start, Offset: m.Offset, Size: m.End - m.Start})
		}
	}
	file, err := elf.Assemble(capture.TrimDeleted(code.Path), &memory, pieces, maxImageSize)
	if err != nil {
		return nil, cause
	}
	ms.Warn(fmt.Errorf("%s has only the names that its loaded image leads to: %w", file.Path, cause))
	return ms.Add(file, mapfile.Root(thread.TID))
}
