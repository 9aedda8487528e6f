//go:build linux

package probe

import (
	stdelf "debug/elf"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/known"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// An Allocator is what one file has to do with a program's heap.
type Allocator struct {
	Sites     []bpf.HeapSite
	HasMalloc bool
	// HidesNew says that it has an operator new whose returns could not all be found, and which is not probed.
	HidesNew bool
	// Collector names the runtime in the file that keeps a heap of its own, or is empty.
	Collector string
}

// reallocarray and strdup are missing, since they call one of these.
var allocatorRoles = map[string]bpf.Role{
	"malloc": bpf.RoleMalloc, "valloc": bpf.RoleMalloc, "pvalloc": bpf.RoleMalloc, "mallocx": bpf.RoleMalloc, "malloc_skip_new_handler": bpf.RoleMalloc,
	"calloc": bpf.RoleCalloc, "memalign": bpf.RoleMemalign, "aligned_alloc": bpf.RoleMemalign, "posix_memalign": bpf.RolePosixMemalign,
	"realloc": bpf.RoleRealloc, "rallocx": bpf.RoleRealloc,
	"free": bpf.RoleFree, "cfree": bpf.RoleFree, "free_sized": bpf.RoleFree, "free_aligned_sized": bpf.RoleFree, "dallocx": bpf.RoleFree, "sdallocx": bpf.RoleFree,
	"mmap": bpf.RoleMmap, "mmap64": bpf.RoleMmap, "mremap": bpf.RoleMremap, "munmap": bpf.RoleMunmap,
	"__cxa_allocate_exception": bpf.RoleThrow,
}

var operatorRoles = map[string]bpf.Role{"_Znwm": bpf.RoleMalloc, "_Znam": bpf.RoleMalloc, "_ZdlP": bpf.RoleFree, "_ZdaP": bpf.RoleFree}

// roleOfOperator knows the mangled names of new and delete, but for those that take a place.
func roleOfOperator(name string) (role bpf.Role, ok bool) {
	const length = len("_Znwm")
	role, ok = operatorRoles[name[:min(length, len(name))]]
	if !ok {
		return role, false
	}
	rest := strings.TrimPrefix(strings.TrimPrefix(name[length:], "v"), "m")
	rest = strings.TrimPrefix(rest, "St11align_val_t")
	return role, rest == "" || rest == "RKSt9nothrow_t"
}

func roleOfFunction(name string, bind stdelf.SymBind) (role bpf.Role, ok bool) {
	for _, prefix := range []string{"je_", "_rjem_", "tc_"} {
		if plain, ok := strings.CutPrefix(name, prefix); ok {
			role, ok = allocatorRoles[plain]
			return role, ok
		}
	}
	role, ok = allocatorRoles[name]
	return role, ok && bind != stdelf.STB_LOCAL // a static function may be anything
}

// FindAllocator reads a file that a process has mapped.
func FindAllocator(path string) (a Allocator, err error) {
	_, err = sitesIn(path, func(file *elf.File, _ *suggestions) ([]bpf.Site, error) { return nil, a.read(file) }, nil)
	return a, err
}

func (a *Allocator) read(file *elf.File) error {
	a.Collector = collectorIn(file)
	functions, operators := map[uint64]bpf.Role{}, map[uint64]bpf.Role{}
	for _, kind := range []stdelf.SectionType{stdelf.SHT_DYNSYM, stdelf.SHT_SYMTAB} {
		table := file.SymbolTable(kind)
		for s := range table.Defined() {
			const longestName = 48
			if s.Type != stdelf.STT_FUNC || len(table.Name(s)) > longestName {
				continue
			}
			name, _, _ := strings.Cut(string(table.Name(s)), "@") // a version
			if role, ok := roleOfFunction(name, s.Bind); ok {
				functions[s.Value] = role
				a.HasMalloc = a.HasMalloc || role == bpf.RoleMalloc
			} else if role, ok := roleOfOperator(name); ok {
				operators[s.Value] = role
			}
		}
	}
	for addr, role := range functions {
		if err := a.add(file, cheapestStart(file, addr, role), bpf.HeapSite{Role: role, CatchesReturn: role < bpf.RoleFree}); err != nil {
			return err
		}
	}
	if !a.HasMalloc { // its operators call another file's malloc, and probing both would double the cost
		return nil
	}
	return a.addOperators(file, operators)
}

// addOperators probes the instructions with which new returns, since it may throw.
func (a *Allocator) addOperators(file *elf.File, operators map[uint64]bpf.Role) error {
	finder := newReturnFinder(file)
	for addr, role := range operators {
		var returns []uint64
		if role == bpf.RoleMalloc {
			var found bool
			returns, found = finder.returnsOf(addr)
			if !found || slices.Contains(returns, addr) {
				a.HidesNew = true
				continue
			}
		}
		for _, each := range returns {
			if err := a.add(file, each, bpf.HeapSite{Role: bpf.RoleReturn}); err != nil {
				return err
			}
		}
		if err := a.add(file, cheapestStart(file, addr, role), bpf.HeapSite{Role: role}); err != nil {
			return err
		}
	}
	return nil
}

func (a *Allocator) add(file *elf.File, addr uint64, site bpf.HeapSite) (err error) {
	site.Offset, err = fileOffset(file, addr)
	if err == nil && !slices.ContainsFunc(a.Sites, func(other bpf.HeapSite) bool { return other.Offset == site.Offset }) {
		a.Sites = append(a.Sites, site)
	}
	return err
}

func collectorIn(file *elf.File) string {
	for _, runtime := range known.Runtimes {
		if collector, ok := runtime.(vm.Collector); ok {
			if binary, err := runtime.Load(vm.File{CPU: cpus.Native(), ELF: file}); binary != nil || err != nil {
				return collector.HeapName()
			}
		}
	}
	return ""
}
