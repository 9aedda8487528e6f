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
	t.stopped, err = image.ThreadsOf(coredump)
	if err != nil {
		return nil, err
	}
	t.Name, t.Signal, t.Notes = filepath.Base(options.ELF), coredump.Reason, coredump.Notes
	return t.resolve(options.Filter), nil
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
	t.stopped, err = r.Threads()
	err = cmp.Or(err, r.Stub.Close())
	resumed()
	if err != nil {
		return nil, err
	}
	return t.resolve(options.Filter), nil
}
