package objfile

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/runtime/known"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A Binary is what one of the known runtimes makes of a file.
type Binary struct {
	vm.Binary
	Rank int // the runtime's place in the list
}

// LoadBinaries shows a file to each runtime.
func (ms *Modules) LoadBinaries(file vm.File, path string) (binaries []Binary) {
	for rank, runtime := range known.Runtimes {
		var loaded vm.Binary
		var refusal error
		err := mapped.Guard(func() { loaded, refusal = runtime.Load(file) })
		if err != nil {
			refusal = fmt.Errorf("cannot read %s: %w", path, err)
		}
		if refusal != nil {
			ms.Warn(refusal)
		} else if loaded != nil {
			binaries = append(binaries, Binary{loaded, rank})
		}
	}
	return binaries
}

// compiledOf returns nil unless a runtime has tables of its own in the file.
func compiledOf(binaries []Binary) vm.Compiled {
	for _, b := range binaries {
		if compiled, ok := b.Binary.(vm.Compiled); ok {
			return compiled
		}
	}
	return nil
}
