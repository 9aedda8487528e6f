package process

import (
	"errors"
	"fmt"
	"strings"

	"github.com/truestack-dev/truestack/codemap"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/unwind"
)

// A Space is the code of one process over time. It is an unwind.Space.
type Space struct {
	codemap.Map[*unwind.Code]
	// Go is the module that holds the process's Go runtime, or nil, and GoBias is its bias.
	Go     *Module
	GoBias uint64

	modules *Modules
}

// NewSpace returns an empty address space.
func (ms *Modules) NewSpace() *Space { return &Space{modules: ms} }

// An Opener finds the module that a mapping of a file, or of the vdso, holds.
type Opener func(mapping capture.Mapping) (*Module, error)

// AddMapping puts an executable mapping in place from the given time on. Code that cannot be opened
// is still known as code, with a warning.
func (s *Space) AddMapping(mapping capture.Mapping, time uint64, open Opener) {
	r := codemap.Range[*unwind.Code]{Start: mapping.Start, End: mapping.End, Bias: mapping.Start - mapping.Offset}
	path := TrimDeleted(mapping.Path)
	if isAnonymous(path) {
		r.Bias, r.Code = 0, s.modules.opaqueCode("[anon]", stack.KindJIT)
		s.Add(r, time)
		return
	}
	if strings.HasPrefix(path, "[") && path != vdsoName {
		r.Bias, r.Code = mapping.Start, s.modules.opaqueCode(path, stack.KindNative)
		s.Add(r, time)
		return
	}
	module, err := open(mapping)
	if err == nil {
		if addr, ok := module.File.CodeAddress(mapping.Offset, mapping.End-mapping.Start); ok {
			r.Bias, r.Code = mapping.Start-addr, module.Code
		} else {
			err = errors.New("the mapped part is in none of its segments")
		}
	}
	switch {
	case errors.Is(err, elf.ErrNotELF): // JITs map their code from plain files too
		r.Code = s.modules.opaqueCode(path, stack.KindJIT)
	case err != nil:
		s.modules.Warn(fmt.Errorf("no names or unwind rules for %s: %w", path, err))
		r.Code = s.modules.opaqueCode(path, stack.KindNative)
	case module.Go != nil && s.Go == nil:
		s.Go, s.GoBias = module, r.Bias
	}
	s.Add(r, time)
}

const vdsoName = "[vdso]"

// TrimDeleted removes the mark that the kernel puts after the path of an unlinked file.
func TrimDeleted(path string) string { return strings.TrimSuffix(path, " (deleted)") }

func isAnonymous(path string) bool {
	switch path {
	case "", "//anon", "/dev/zero", "/anon_hugepage", "[heap]", "[stack]":
		return true
	}
	return strings.HasPrefix(path, "[anon") || strings.HasPrefix(path, "/SYSV")
}

// Fork returns a copy of the space as it is now.
func (s *Space) Fork() *Space {
	child := &Space{modules: s.modules, Go: s.Go, GoBias: s.GoBias}
	for r := range s.All() {
		child.Add(r, 0)
	}
	return child
}

// Clear empties the space from the given time on, as exec does.
func (s *Space) Clear(time uint64) {
	s.Remove(0, ^uint64(0), time)
	s.Go = nil
}
