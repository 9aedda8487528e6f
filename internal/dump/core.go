package dump

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture/core"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

func dumpCore(data []byte, options Options) (*dumped.Process, error) {
	c, err := core.Parse(data)
	if errors.Is(err, elf.ErrNotELF) {
		return nil, errOtherFormat
	} else if err != nil {
		return nil, err
	}
	t := target{cpu: c.Machine.CPU, stopped: c.Threads}
	t.PID, t.Name, t.Signal = c.PID, c.Name, c.Signal
	if c.Missing > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("the core file is cut short: it lacks its last %s", terminal.Count(int64(c.Missing), "byte")))
	}
	modules := objfile.NewModules(t.cpu, options.Modules)
	defer modules.Close()
	files := newCoreFiles(c, modules, options)
	defer files.close()
	if err := files.list(); err != nil {
		return nil, err
	}
	t.Notes = append(t.Notes, files.notes...)
	space := process.NewSpace(modules, 0, &files.memory)
	defer space.Clear(0)
	space.SetOrigin(vm.Origin{PID: c.PID, UID: c.UID, Root: options.Sysroot})
	t.readCore(c, files, space)
	return t.resolve(options.Filter), nil
}

// readCore fills an empty space with the core's code, and finds its tasks.
func (t *target) readCore(c *core.Core, files *coreFiles, space *process.Space) {
	for _, mapping := range files.code() {
		if page := (signalPage{cpu: t.cpu, Bytes: arch.Bytes{Start: mapping.Start, Data: c.BytesAt(mapping.Start)}}); page.isOne() {
			space.Add(page.code(), 0)
		} else {
			space.AddMapping(mapping, 0, files.module)
		}
	}
	t.space = space
	t.findSchedulers(space)
	// The core's regions hold all that a plan would copy, but not its anchors.
	for i := range t.stopped {
		thread := &t.stopped[i]
		thread.Snapshot.Anchors = space.Plan().Steps.Run(&thread.Snapshot.Regs, thread.ThreadPointer, space.Memory()).Anchors
	}
	t.readTasks()
	for i := range t.tasks {
		t.tasks[i].regions = c.Threads[0].Snapshot.Regions
	}
	t.walkOwnTasks()
	t.waits.read(c.Machine, space, t.stopped)
}

// dumpCompressedCore goes through a file, since a core can be larger than our memory.
func dumpCompressedCore(data []byte, options Options) (*dumped.Process, error) {
	if !core.IsCompressed(data) {
		return nil, errOtherFormat
	}
	temporary, err := os.CreateTemp("", "truestack-core-")
	if err != nil {
		return nil, fmt.Errorf("it must be decompressed into a folder that TMPDIR names: %w", err)
	}
	// It holds all the secrets of a process. Only Windows cannot unlink a file that is open.
	if os.Remove(temporary.Name()) != nil {
		defer os.Remove(temporary.Name())
	}
	if err := core.Inflate(temporary, data); err != nil {
		return nil, cmp.Or(err, temporary.Close())
	}
	file, err := mapped.Map(temporary)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return dumpCore(file.Data, options)
}
