// Package toy reads the interpreter in testdata/toy. It is the smallest whole runtime, which only
// test/toy registers. CONTRIBUTING.md walks through it.
//
// Each thread has a list of frames on the heap, innermost first, that starts at its toy_top. One call
// of toy_run runs any number of them, and each points into the native frame of that call.
package toy

import (
	"errors"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// The layout of struct frame, and of the name that struct function starts with.
const (
	frameCaller   = 0
	frameFunction = 8
	frameOwner    = 16
	frameLine     = 24
	frameSize     = 32
	nameSize      = 32
)

// Runtime is the vm.Runtime of the toy.
type Runtime struct{}

// A program is what is true of the interpreter's file, in whichever process.
type program struct {
	loop      vm.Span // toy_run, in the file's own addresses
	topOffset int64   // of toy_top, from the thread pointer
}

// Load implements vm.Runtime.
func (Runtime) Load(file vm.File) (vm.Binary, error) {
	if file.Generated {
		return nil, nil
	}
	loop, isToy := file.ELF.CachedSymbol("toy_run")
	if !isToy {
		return nil, nil
	}
	top, _ := file.ELF.LookupSymbol("toy_top")
	offset, ok := vm.ThreadLocal(file.ELF, top)
	if !ok {
		return nil, errors.New("this toy has no toy_top, so it has only its native frames")
	}
	return &program{loop: vm.Span{Start: loop.Value, End: loop.Value + loop.Size}, topOffset: offset}, nil
}

// An interpreter is the toy in one process. It is a vm.Planner and a vm.Frames.
type interpreter struct {
	*program
	bias  uint64
	names *vm.Names
	place unwind.Local[place]
}

var _ interface {
	vm.Planner
	vm.Frames
} = (*interpreter)(nil)

// Attach implements vm.Binary.
func (p *program) Attach(_ *vm.Target, mapped vm.Mapped) vm.Instance {
	return &interpreter{program: p, bias: mapped.Bias, names: vm.NewNames("[toy]", "toy")}
}

const topAnchor unwind.AnchorKey = 't'<<16 | 'o'<<8 | 'y'

// Plan implements vm.Planner. A function can be freed as soon as it returns, so its name is copied too.
func (i *interpreter) Plan() (steps plan.Plan, final bool) {
	return plan.Build(func(b *plan.Builder) {
		variable := b.Add(b.ThreadPointer(), i.topOffset)
		// A load that fails would look like an empty list. A copy that fails is seen to be missing.
		b.Anchor(topAnchor, variable)
		b.Copy(variable, 0, 8)
		b.List(b.Load(variable, 0), frameSize, frameCaller, func(frame plan.Slot) {
			b.Copy(b.Load(frame, frameFunction), 0, nameSize)
		})
	}), true
}
