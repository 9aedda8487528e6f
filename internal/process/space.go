// Package process turns an address space's mappings into code that can be unwound and named.
// Different spaces may be walked at once. Nothing else in it is safe for concurrent use.
package process

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/jitdump"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/process/mapfile"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Space is the code of one process over time. It is an unwind.Space.
type Space struct {
	codemap.Map[*unwind.Code]

	modules  *objfile.Modules
	runtimes runtimes
	held     map[*objfile.Module]bool
}

// NewSpace returns an empty address space. The PID is 0 if the process is not running here.
func NewSpace(ms *objfile.Modules, pid int, memory io.ReaderAt) *Space {
	target := &vm.Target{CPU: ms.CPU(), PID: pid, Memory: memory, Warn: ms.Warn, Launched: ms.Launched()}
	if pid != 0 {
		target.Open = func(m capture.Mapping) (*os.File, error) {
			file, _, err := mapfile.Open(capture.Thread{PID: pid, TID: pid}, m)
			return file, err
		}
	}
	return &Space{modules: ms, runtimes: runtimes{target: target}, held: map[*objfile.Module]bool{}}
}

// Inherit gives an empty space the code that its parent has now. Of the runtimes, only interpreters run on
// in a child.
func (s *Space) Inherit(parent *Space) {
	s.held = maps.Clone(parent.held)
	for r := range parent.All() {
		s.Add(r, 0)
	}
	s.runtimes.inherit(&parent.runtimes)
}

// SetOrigin says where a process that is not running here has left its files. Call it before AddMapping.
func (s *Space) SetOrigin(origin vm.Origin) { s.runtimes.target.Origin = &origin }

// AddMapping puts an executable mapping in place from the given time on. Code that cannot be opened
// is still known as code, with a warning.
func (s *Space) AddMapping(mapping capture.Mapping, time uint64, open objfile.Opener) {
	r, module := s.codeOf(mapping, open)
	s.Add(r, time)
	seen := vm.Mapped{Mapping: mapping, Bias: r.Bias, Code: r.Code, Generated: objfile.IsGenerated(r.Code)}
	var binaries []objfile.Binary
	if module != nil {
		s.hold(module)
		s.runtimes.target.CPU = module.CPU
		seen.File = module.File
		binaries = module.Binaries()
	} else if seen.Generated {
		binaries = s.modules.LoadBinaries(vm.File{CPU: s.runtimes.target.CPU, Generated: true}, mapping.Path)
	}
	s.runtimes.attach(binaries, seen)
}

// codeOf returns the code that a mapping holds, and its module if it is an ELF file.
func (s *Space) codeOf(mapping capture.Mapping, open objfile.Opener) (codemap.Range[*unwind.Code], *objfile.Module) {
	ms := s.modules
	opaque := func(path string, kind stack.Kind) *unwind.Code {
		return ms.OpaqueCode(objfile.Opaque{Path: path, BuildID: mapping.BuildID, Kind: kind, CPU: s.runtimes.target.CPU})
	}
	holding := func(code *unwind.Code, addr uint64) codemap.Range[*unwind.Code] {
		return codemap.Range[*unwind.Code]{Start: mapping.Start, End: mapping.End, Bias: mapping.Start - addr, Code: code}
	}
	path := capture.TrimDeleted(mapping.Path)
	if isAnonymous(path) {
		return holding(opaque(marks.AnonymousCode, stack.KindJIT), mapping.Start), nil
	}
	if strings.HasPrefix(path, "[") && path != capture.VDSO {
		return holding(opaque(path, stack.KindNative), 0), nil
	}
	if jitdump.IsName(path) {
		return holding(opaque(path, stack.KindJIT), mapping.Offset), nil
	}
	module, err := open(mapping)
	if errors.Is(err, elf.ErrNotELF) { // JITs map their code from plain files too
		return holding(opaque(path, stack.KindJIT), mapping.Offset), nil
	}
	if err == nil {
		if addr, ok := module.File.CodeAddress(mapping.Offset, mapping.End-mapping.Start); ok {
			return holding(module.Code, addr), module
		}
		err = errors.New("the mapped part is in none of its segments")
	}
	ms.Warn(fmt.Errorf("no names or unwind rules for %s: %w", path, err))
	return holding(opaque(path, stack.KindNative), mapping.Offset), nil
}

func isAnonymous(path string) bool {
	switch path {
	case "", "//anon", "[heap]", "[stack]":
		return true
	}
	return strings.HasPrefix(path, "[anon") || isShared(path)
}

// isShared knows the names that the kernel gives to anonymous memory which a fork does not copy.
func isShared(path string) bool {
	return path == "/dev/zero" || path == "/anon_hugepage" || strings.HasPrefix(path, "/SYSV")
}

// Lookup implements unwind.Space.
func (s *Space) Lookup(addr, time uint64) (codemap.Range[*unwind.Code], bool) {
	r, ok := s.Map.Lookup(addr, time)
	if !ok || !s.ReadsLate() {
		return r, ok
	}
	return s.runtimes.lookup(addr, time, vm.Mapping{Range: r, Generated: objfile.IsGenerated(r.Code)}), true
}

// Memory returns the process's memory as it is now.
func (s *Space) Memory() io.ReaderAt { return s.runtimes.target.Memory }

// Clear empties the space from the given time on, as exec and exit do, and closes what it has open.
func (s *Space) Clear(time uint64) {
	s.Remove(0, ^uint64(0), time)
	s.runtimes.close()
	if memory, ok := s.Memory().(*procfs.Memory); ok {
		_ = memory.Close() // it was only read
	}
}
