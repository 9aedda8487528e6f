//go:build linux

package probe

import (
	stdelf "debug/elf"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/known"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// A function is one name of an entry point.
type function struct {
	vm.Entry
	name  string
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
	site.Weight, err = r.registerWeight(f.Arguments)
	if err == nil {
		site.Offset, err = fileOffset(file, f.Addr)
	}
	return site, err
}

// callableIn returns nil unless a runtime has its own way to call the file's functions.
func callableIn(file *elf.File) vm.Callable {
	for _, runtime := range known.Runtimes {
		binary, _ := runtime.Load(vm.File{CPU: cpus.Native(), ELF: file}) // the recording warns of one that is unreadable
		if callable, ok := binary.(vm.Callable); ok {
			return callable
		}
	}
	return nil
}

// functions yields a file's functions, most of them several times. Debug may be nil.
func functions(file, debug *elf.File) iter.Seq[function] {
	return func(yield func(function) bool) {
		callable := callableIn(file)
		if callable != nil {
			for name, entry := range callable.Entries() {
				if !yield(function{Entry: entry, name: name}) {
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
				found := function{Entry: vm.Entry{Addr: s.Value, Arguments: cArguments}, name: name, picks: s.Type == stdelf.STT_GNU_IFUNC}
				if callable != nil {
					if entry, ok := callable.EntryOf(s.Value); ok {
						found.Entry = entry
					}
				}
				// The cold part of a function demangles to the same name, but nothing calls it.
				if _, isPart := elf.WholeOf([]byte(name)); !isPart && !yield(found) {
					return
				}
			}
		}
	}
}
