//go:build linux

package probe

import (
	stdelf "debug/elf"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/pclntab"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// A function is one name of an entry point.
type function struct {
	name  string
	addr  uint64
	isGo  bool
	picks bool // it is an IFUNC, which runs once to pick the real function
}

// Function returns a probe on the start of every function with the request's name,
// which may be mangled or not.
func Function(r Request) (*bpf.Probe, error) {
	return r.inFirstFile("function", r.Name, func(file *elf.File, others *suggestions) (sites []bpf.Site, err error) {
		table := symbols.New(file, r.Symbols)
		defer table.Close()
		picks := false
		for f := range functions(file, table.DebugFile()) {
			plain := f.name
			if source.IsMangled(plain) {
				plain = source.QualifiedName(plain)
			}
			if f.name != r.Name && plain != r.Name {
				others.consider(plain)
				continue
			}
			picks = picks || f.picks
			site, err := r.siteOf(file, f)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(sites, func(s bpf.Site) bool { return s.Offset == site.Offset }) {
				sites = append(sites, site)
			}
		}
		if picks {
			return nil, fmt.Errorf("%s only picks an implementation for this CPU; probe the one that a profile shows", r.Name)
		}
		return sites, nil
	})
}

func (r *Request) siteOf(file *elf.File, f function) (site bpf.Site, err error) {
	arguments := cArguments
	if f.isGo {
		arguments = goArguments
	}
	if site.Weight, err = r.registerWeight(arguments); err == nil {
		site.Offset, err = fileOffset(file, f.addr)
	}
	return site, err
}

// pastStackCheck returns where a Go function has begun its frame, and still has its arguments in their
// registers. Its entry runs again whenever its stack has had to grow.
func pastStackCheck(f *pclntab.Func) uint64 {
	const longestCheck = 64
	for addr := f.Entry; f.Flags&pclntab.FlagAsm == 0 && addr < min(f.End, f.Entry+longestCheck); addr++ {
		if size, _ := f.SPDelta(addr); size > 0 {
			return addr
		}
	}
	return f.Entry
}

// functions yields a file's functions, most of them several times. Debug may be nil.
func functions(file, debug *elf.File) iter.Seq[function] {
	return func(yield func(function) bool) {
		goCode, err := pclntab.New(file)
		if err == nil {
			for f := range goCode.Funcs() {
				// A wrapper between calling conventions has the name of what it calls, which would count twice.
				if !f.IsWrapper() && !yield(function{name: f.Name(), addr: pastStackCheck(&f), isGo: true}) {
					return
				}
			}
		}
		tables := []elf.SymbolTable{file.SymbolTable(stdelf.SHT_DYNSYM), file.SymbolTable(stdelf.SHT_SYMTAB)}
		if debug != nil {
			tables = append(tables, debug.SymbolTable(stdelf.SHT_SYMTAB))
		}
		for _, table := range tables {
			for s := range table.Defined() {
				if s.Type != stdelf.STT_FUNC && s.Type != stdelf.STT_GNU_IFUNC {
					continue
				}
				name, _, _ := strings.Cut(string(table.Name(s)), "@") // a version
				found := function{name: name, addr: s.Value, picks: s.Type == stdelf.STT_GNU_IFUNC}
				if goCode != nil {
					if f, ok := goCode.FuncAt(s.Value); ok && f.Entry == s.Value {
						found.addr, found.isGo = pastStackCheck(&f), true
					}
				}
				// The cold part of a function demangles to the same name, but nothing calls it.
				if !strings.Contains(name, ".cold") && !yield(found) {
					return
				}
			}
		}
	}
}
