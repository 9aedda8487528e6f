package dump

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/truestack-dev/truestack/internal/capture/zephyr"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/firmware"
	"github.com/truestack-dev/truestack/stack"
)

func dumpZephyr(data []byte, options Options) (*dumped.Process, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, errOtherFormat
	}
	coredump, err := zephyr.ParseCoredump(data)
	switch {
	case errors.Is(err, zephyr.ErrNoCoredump):
		return nil, errOtherFormat
	case err != nil:
		return nil, err
	case options.ELF == "":
		return nil, errors.New("it is a Zephyr coredump, which holds no code; name the build's zephyr.elf with --elf")
	}
	image, err := firmware.Open(options.ELF, options.Modules)
	if err != nil {
		return nil, err
	}
	defer image.Close()
	t := target{cpu: image.CPU, space: image}
	threads, err := image.ThreadsOf(coredump)
	if err != nil {
		return nil, err
	}
	t.Name, t.Signal, t.Notes = filepath.Base(options.ELF), coredump.Reason, coredump.Notes
	return t.resolveFirmware(threads, options.Filter), nil
}

// Remote dumps the target of the GDB stub at an address, and leaves it running.
func Remote(ctx context.Context, address string, options Options) (*dumped.Process, error) {
	resumed := sync.OnceFunc(keepRunning())
	defer resumed()
	r, err := firmware.Attach(ctx, firmware.RemoteOptions{Address: address, ELF: options.ELF, Sysroot: options.Sysroot, Modules: options.Modules})
	if err != nil {
		return nil, err
	}
	defer r.Image.Close()
	t := target{cpu: r.CPU, space: r.Image}
	t.Name = filepath.Base(options.ELF)
	threads, err := r.Threads()
	err = cmp.Or(err, r.Stub.Close())
	resumed()
	if err != nil {
		return nil, err
	}
	return t.resolveFirmware(threads, options.Filter), nil
}

func (t *target) resolveFirmware(threads []firmware.Thread, filter stack.Filter) *dumped.Process {
	for i := range threads {
		t.stopped = append(t.stopped, threads[i].Stopped)
	}
	result := t.resolve(filter)
	for i := range threads {
		from, to := &threads[i], &result.Threads[i]
		to.Exceptions = from.Exceptions
		if fault := from.Fault; fault.Cause != "" {
			to.Fault = &dumped.Fault{Cause: fault.Cause, Address: fault.Address, HasAddress: fault.HasAddress, PC: from.FaultPC, HasPC: from.HasFaultPC}
		}
		if from.Overflow > 0 {
			to.Overflow = &dumped.Overflow{Limit: from.StackLimit, Bytes: from.Overflow}
		}
	}
	return result
}
