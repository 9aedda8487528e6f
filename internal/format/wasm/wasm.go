// Package wasm names the functions of a WebAssembly module, and gives their lines from its DWARF.
package wasm

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// Magic starts every module.
const Magic = "\x00asm"

// A Module holds copies of all that it needs.
type Module struct {
	Name  string
	names map[uint32]string
	// Digest is equal for modules that give the same names and lines.
	Digest [sha256.Size]byte

	imports uint32      // the functions that come before those with a body
	bodies  []uint64    // where each starts in the code section; only with DWARF
	lines   *dwarf.Data // nil without DWARF
}

const (
	customSection, importSection, codeSection = 0, 2, 10
	maxRead                                   = 256 << 20
)

var errDamaged = errors.New("the module is cut short or malformed")

// A loader reads sections up to a budget, and sums up all that it has read.
type loader struct {
	budget int64
	digest hash.Hash
}

// appendTo appends nothing for a section that is nil or does not fit.
func (l *loader) appendTo(data []byte, section *io.SectionReader) []byte {
	if section == nil || section.Size() > l.budget {
		return data
	}
	l.budget -= section.Size()
	start := len(data)
	data = slices.Grow(data, int(section.Size()))
	n, _ := section.ReadAt(data[start:][:section.Size()], 0)
	l.digest.Write(data[start:][:n])
	return data[:start+n]
}

// Read takes only the sections that give names and lines.
func Read(file *io.SectionReader) (*Module, error) {
	const headerSize, maxSections, longestHead = 8, 1 << 12, 64
	m := &Module{names: map[uint32]string{}}
	var debug debugSections
	var code, imports *io.SectionReader
	var names []byte
	from := &loader{budget: maxRead, digest: sha256.New()}
	load := func(section *io.SectionReader) []byte { return from.appendTo(nil, section) }
	for at, count := int64(headerSize), 0; at < file.Size() && count < maxSections; count++ {
		r := wire.NewReader(load(io.NewSectionReader(file, at, longestHead)))
		kind, size := r.U8(), r.ULEB()
		start := at + int64(r.Pos())
		if r.Failed() || size > uint64(file.Size()-start) {
			return nil, errDamaged
		}
		end := start + int64(size)
		switch kind {
		case importSection:
			imports = io.NewSectionReader(file, start, end-start)
		case codeSection:
			code = io.NewSectionReader(file, start, end-start)
		case customSection:
			name := string(r.Bytes(r.ULEB()))
			start = min(at+int64(r.Pos()), end)
			if contents := io.NewSectionReader(file, start, end-start); name == "name" {
				names = load(contents)
			} else if strings.HasPrefix(name, ".debug_") && !strings.HasPrefix(name, ".debug_loc") {
				debug.add(name, contents)
			}
		}
		at = end
	}
	m.readNames(names)
	described := debug.read(from)
	if dwarf.Present(described) && m.countImports(load(imports)) {
		bodies := load(code)
		m.findBodies(bodies)
		m.lines = openLines(described, len(bodies))
	}
	m.Digest = [sha256.Size]byte(from.digest.Sum(nil))
	return m, nil
}

func (m *Module) readNames(section []byte) {
	const ofModule, ofFunctions = 0, 1
	for r := wire.NewReader(section); r.Len() > 0; {
		kind := r.U8()
		part := wire.NewReader(r.Bytes(r.ULEB()))
		switch kind {
		case ofModule:
			m.Name = string(part.Bytes(part.ULEB()))
		case ofFunctions:
			for left := part.ULEB(); left > 0 && part.Len() > 0; left-- {
				index := uint32(part.ULEB())
				m.names[index] = string(part.Bytes(part.ULEB()))
			}
		}
	}
}

// FunctionName returns "" for a function that has none.
func (m *Module) FunctionName(index uint32) string { return m.names[index] }

// countImports reports whether it has understood them all.
func (m *Module) countImports(section []byte) bool {
	const function, table, memory, global, tag = 0, 1, 2, 3, 4
	if len(section) == 0 {
		return true
	}
	r := wire.NewReader(section)
	skipType := func() {
		const reference, nullableReference = 0x64, 0x63
		if kind := r.U8(); kind == reference || kind == nullableReference {
			r.SLEB()
		}
	}
	skipLimits := func() {
		hasMaximum := r.U8()&1 != 0
		r.ULEB()
		if hasMaximum {
			r.ULEB()
		}
	}
	for left := r.ULEB(); left > 0 && !r.Failed(); left-- {
		r.Skip(r.ULEB())
		r.Skip(r.ULEB())
		switch r.U8() {
		case function:
			r.ULEB()
			m.imports++
		case table:
			skipType()
			skipLimits()
		case memory:
			skipLimits()
		case global:
			skipType()
			r.U8()
		case tag:
			r.U8()
			r.ULEB()
		default:
			return false
		}
	}
	return !r.Failed() && r.Len() == 0
}

func (m *Module) findBodies(section []byte) {
	r := wire.NewReader(section)
	for left := r.ULEB(); left > 0 && r.Len() > 0; left-- {
		size := r.ULEB()
		m.bodies = append(m.bodies, r.Pos())
		r.Skip(size)
	}
}
