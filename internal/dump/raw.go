package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/firmware"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/symbols/locate"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Raw is a program as another has captured it.
type Raw struct {
	CPU      string
	Threads  []unwind.Registers
	Memory   io.ReaderAt
	Mappings []capture.Mapping // none for firmware
}

// Dump has one thread for each of r's, in order.
func (r *Raw) Dump(options Options) (result *dumped.Process, err error) {
	cpu, err := cpus.Named(r.CPU)
	switch {
	case err != nil:
	case r.Memory == nil:
		err = errors.New("it has no memory")
	case (len(r.Mappings) == 0) == (options.ELF == ""):
		err = errors.New("give either its mappings or, for firmware, its ELF file")
	default:
		fault := mapped.Guard(func() {
			if options.ELF != "" {
				result, err = r.dumpFirmware(cpu, options)
			} else {
				result, err = r.dumpProcess(cpu, options)
			}
		})
		err = cmp.Or(fault, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot walk the snapshot: %w", err)
	}
	return result, nil
}

func (r *Raw) dumpFirmware(cpu arch.CPU, options Options) (*dumped.Process, error) {
	image, err := firmware.Open(options.ELF, options.Modules)
	if err != nil {
		return nil, err
	}
	defer image.Close()
	if image.CPU.Name() != cpu.Name() {
		return nil, failure.Of(failure.ErrWrongBinary, fmt.Errorf("%s is for %s", options.ELF, image.CPU.Name()))
	}
	var threads []firmware.Thread
	for i, regs := range r.Threads {
		regs.PC = stack.ExactPC(regs.PC.Addr() &^ cpu.Layout().NonAddressBits)
		threads = append(threads, image.ThreadAt(i+1, regs, r.Memory))
	}
	t := target{cpu: image.CPU, space: image}
	return t.resolveFirmware(threads, options.Filter), nil
}

func (r *Raw) dumpProcess(cpu arch.CPU, options Options) (*dumped.Process, error) {
	if err := checkMappings(r.Mappings); err != nil {
		return nil, err
	}
	modules := objfile.NewModules(cpu, options.Modules)
	defer modules.Close()
	space := process.NewSpace(modules, 0, r.Memory)
	defer space.Clear(0)
	space.SetOrigin(vm.Origin{Root: options.Sysroot})
	open := func(m capture.Mapping) (*objfile.Module, error) {
		file, err := r.open(m, options.Sysroot)
		if err != nil {
			return nil, err
		}
		if cpus.Check(cpu, file) != nil {
			_ = file.Close() // it was only read
			return nil, failure.Of(failure.ErrWrongBinary, fmt.Errorf("it is not for %s", cpu.Name()))
		}
		return modules.Add(file, options.Sysroot)
	}
	for _, m := range r.Mappings {
		m.BuildID = strings.ToLower(m.BuildID)
		space.AddMapping(m, 0, open)
	}
	t := target{cpu: cpu, space: space, traces: []stack.Trace{}}
	for i, regs := range r.Threads {
		thread := capture.Stopped{TID: i + 1, Snapshot: unwind.Snapshot{Regs: regs}}
		t.traces = append(t.traces, t.walkReading(&thread, r.Memory))
		t.stopped = append(t.stopped, capture.Stopped{TID: thread.TID})
	}
	return t.resolve(options.Filter), nil
}

// checkMappings refuses what would leave it to chance whose code an address is.
func checkMappings(mappings []capture.Mapping) error {
	sorted := slices.SortedFunc(slices.Values(mappings), func(a, b capture.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	for i, m := range sorted {
		if m.Start >= m.End {
			return fmt.Errorf("the mapping of %s ends before it starts", m.Path)
		}
		if i > 0 && m.Start < sorted[i-1].End {
			return fmt.Errorf("the mappings of %s and %s overlap at %#x", sorted[i-1].Path, m.Path, m.Start)
		}
	}
	return nil
}

func (r *Raw) open(m capture.Mapping, root string) (*elf.File, error) {
	if m.Path == capture.VDSO {
		memory := vm.Memory{ReaderAt: r.Memory}
		file, err := elf.Parse(capture.VDSO, memory.Fill(make([]byte, min(m.End-m.Start, capture.MaxVDSO)), m.Start))
		if err != nil {
			return nil, errors.New("the snapshot does not hold it")
		}
		return file, nil
	}
	path := capture.TrimDeleted(m.Path)
	if path != m.Path && m.BuildID == "" {
		return nil, errors.New("it was deleted, and with no build ID nothing says that the file there now is the same")
	}
	file, err := locate.OpenIn(root, path)
	if errors.Is(err, elf.ErrNotELF) && m.BuildID != "" {
		return nil, failure.New(failure.ErrWrongBinary, "the file there now is not an ELF file")
	}
	if err != nil {
		return nil, err
	}
	if have := file.BuildID(); m.BuildID != "" && have != m.BuildID {
		_ = file.Close() // it was only read
		return nil, failure.Of(failure.ErrWrongBinary, fmt.Errorf("its build ID is %s, and the snapshot has %s", cmp.Or(have, "missing"), m.BuildID))
	}
	file.Path = path
	return file, nil
}
