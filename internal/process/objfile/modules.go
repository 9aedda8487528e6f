package objfile

import (
	"bytes"
	"errors"
	"sync"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// Options says how modules are named.
type Options struct {
	// BareMetal says that the code is firmware, which handles interrupts itself.
	BareMetal bool
	NoSymbols bool
	// Launched says that the processes were started with process.LaunchEnvironment.
	Launched bool
	Symbols  symbols.Options // its Root and Warn are set for each module
	Warn     func(error)     // told once of each problem that costs names or frames; may be nil
	// Indexes lets Close store an index of each file that is costly to name in run after run.
	Indexes bool
	// MemoryBudget is the heap that FitBudget aims for, in bytes. Inflated debug data may take as much again.
	MemoryBudget uint64
	// Freed is told when tables have been given up, which cached rules keep in memory. It may be nil.
	Freed func()
}

// Modules is the code of all the processes under study.
type Modules struct {
	cpu     arch.CPU
	options Options

	all       []*Module
	byBuildID map[buildKey]*Module
	byFile    map[mappedFile][]heldFile
	vdso      *Module
	opaque    map[Opaque]*unwind.Code

	warning sync.Mutex
	warned  map[string]bool
}

// A stripped copy has the build ID of the original, so the ID alone does not make two files equal.
type buildKey struct {
	id, path string
	size     int
}

// Warnings and unreadable code are remembered by path, and a busy machine makes new paths for ever.
const maxRemembered = 4096

// NewModules returns an empty set of modules for a CPU, and for the 32-bit code that it can run.
func NewModules(cpu arch.CPU, options Options) *Modules {
	return &Modules{
		cpu:       cpu,
		options:   options,
		byBuildID: map[buildKey]*Module{},
		byFile:    map[mappedFile][]heldFile{},
		opaque:    map[Opaque]*unwind.Code{},
		warned:    map[string]bool{},
	}
}

// CPU returns the one that the set is for.
func (ms *Modules) CPU() arch.CPU { return ms.cpu }

// Launched is that of the set's options.
func (ms *Modules) Launched() bool { return ms.options.Launched }

// Add returns the module for a file, and owns the file from then on, even if it fails. Root is
// the folder that the file's process sees as "/", or empty for our own.
func (ms *Modules) Add(file *elf.File, root string) (module *Module, err error) {
	cpu := ms.cpu
	if narrow := cpus.Narrow(cpu); narrow != nil && file.Machine == narrow.Machine() {
		cpu = narrow
	}
	err = cpus.Check(cpu, file)
	if err == nil {
		err = mapped.Guard(func() {
			key := buildKey{id: file.BuildID(), path: file.Path, size: len(file.Data)}
			module = ms.byBuildID[key]
			if module == nil || key.id == "" || module.File.Changed() || !hasSameSymbols(module.File, file) {
				module = ms.newModule(file, cpu, key.id, root)
				ms.byBuildID[key] = module
				ms.all = append(ms.all, module)
			}
		})
	}
	if err != nil || module.File != file {
		_ = file.Close()
	}
	return module, err
}

// hasSameSymbols is needed since GNU ld leaves the symbol table out of a build ID: renaming a function
// can change nothing else.
func hasSameSymbols(a, b *elf.File) bool {
	isSame := func(name string) bool { return bytes.Equal(a.RawData(a.Section(name)), b.RawData(b.Section(name))) }
	return isSame(".strtab") && isSame(".symtab")
}

// Close closes every file. Traces can no longer be symbolized, but names already given stay valid.
func (ms *Modules) Close() error {
	var errs []error
	for _, module := range ms.all {
		if ms.options.Indexes {
			module.symbols.IndexIfItPays()
		}
		errs = append(errs, module.close())
	}
	ms.all = nil
	return errors.Join(errs...)
}

// Warn passes a problem on to the user, unless it has been already.
func (ms *Modules) Warn(err error) {
	ms.warning.Lock()
	defer ms.warning.Unlock()
	if message := err.Error(); ms.options.Warn != nil && !ms.warned[message] {
		if len(ms.warned) >= maxRemembered {
			clear(ms.warned)
		}
		ms.warned[message] = true
		ms.options.Warn(err)
	}
}
