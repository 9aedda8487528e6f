package report

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/stack"
)

// kernelSymbols finds names for a kernel whose Base is where it had a symbol, or returns nil.
func (b *binaries) kernelSymbols(kernel *stack.Module, anchor string) stack.SymbolSource {
	anchor = cmp.Or(anchor, kallsyms.Anchor)
	if b.in.Kallsyms != "" {
		source, err := fromList(os.Open, b.in.Kallsyms, kernel, anchor)
		if err != nil {
			b.in.Modules.Warn(fmt.Errorf("kernel frames have no names: %w", err))
		}
		return source
	}
	if source := b.fromImage(kernel, anchor); source != nil {
		return source
	}
	var lists []string
	// With no build ID, only the same boot will do: many kernels load at the same address.
	if running := kallsyms.Running(); sameBuild(kernel.BuildID, running.BuildID) || kernel.BuildID == "" && b.sameBoot() {
		if running.Base != 0 && running.Base == kernel.Base && anchor == kallsyms.Anchor {
			return &kallsyms.Live{}
		}
		lists = append(lists, kallsyms.RunningList)
	}
	for _, entry := range b.cacheEntries(kernel.BuildID) {
		lists = append(lists, filepath.Join(entry, "kallsyms"))
	}
	for _, list := range lists {
		if source, err := fromList(openFound, list, kernel, anchor); err == nil {
			return source
		}
	}
	b.in.Modules.Warn(errors.New("kernel frames have no names; give that machine's /proc/kallsyms, as root sees it, with --kallsyms, or its vmlinux with --elf"))
	return nil
}

func (b *binaries) fromImage(kernel *stack.Module, anchor string) stack.SymbolSource {
	for _, g := range b.given {
		if kernel.Base == 0 || !sameBuild(kernel.BuildID, g.buildID) {
			continue
		}
		if module, err := b.open(wanted{path: kallsyms.ModulePath, buildID: kernel.BuildID}, nil); err == nil {
			if linked, ok := module.FunctionNamed(anchor); ok {
				return moved{module, linked - kernel.Base, math.MaxUint64}
			}
		}
	}
	return nil
}

// openFound is for a path that the user has not given, where a pipe would never be written to.
func openFound(path string) (*os.File, error) { return mapped.OpenIn("", path) }

func fromList(open func(string) (*os.File, error), path string, kernel *stack.Module, anchor string) (stack.SymbolSource, error) {
	list, err := open(path)
	if err != nil {
		return nil, err
	}
	var start bytes.Buffer
	listed := kallsyms.Address(io.TeeReader(list, &start), anchor)
	if listed == 0 {
		return nil, errors.Join(fmt.Errorf("%s gives no address for %s; copy it as root", path, anchor), list.Close())
	}
	if kernel.Base == 0 || kernel.Base == listed {
		return kallsyms.New(io.MultiReader(&start, list)), nil // the file closes with the last use of it
	}
	// The list is of another boot. The kernel moves as a whole, but its modules go anywhere.
	defer list.Close()
	end := kallsyms.Address(io.MultiReader(bytes.NewReader(start.Bytes()), io.TeeReader(list, &start)), "_etext")
	return moved{kallsyms.New(&start), listed - kernel.Base, end}, nil
}

// moved names code by a source that has it at another address, and up to a limit there.
type moved struct {
	source       stack.SymbolSource
	shift, limit uint64
}

func (m moved) Symbols(addr, token uint64) []stack.Symbol {
	addr += m.shift
	if addr >= m.limit {
		return nil
	}
	symbols := m.source.Symbols(addr, token)
	if n := len(symbols); n > 0 && symbols[n-1].Start != 0 {
		symbols[n-1].Start -= m.shift
	}
	return symbols
}
