// Package remote steps a target through its GDB stub, for verify.
package remote

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/capture/gdbremote"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/firmware"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/verify"
)

// Verify checks one thread of a target under verify.Run, and leaves it running. Unless from is
// empty, it starts at the next call of that function.
func Verify(ctx context.Context, options firmware.RemoteOptions, from string, check verify.Options) (report *verify.Report, err error) {
	r, err := firmware.Attach(ctx, options)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, r.Close()) }()
	t := &target{Remote: r, ctx: ctx, warn: options.Modules.Warn}
	if err := t.reachStart(from); err != nil {
		return nil, fmt.Errorf("nothing was checked: %w", err)
	}
	return verify.Run(ctx, r.CPU, t, check)
}

// A target is a verify.Target.
type target struct {
	*firmware.Remote
	ctx    context.Context
	warn   func(error)
	thread string

	stop  verify.Stop
	inst  arch.Inst // the one at the stop
	begun bool
	// pending is the stop that follows a made-up one.
	pending *verify.Stop
	// handlers are the Cortex-M exceptions that were seen to be entered, innermost last.
	handlers []handler
	outside  uint64 // the last page where the pc was in no known code
	trapped  bool   // a handler may be running, so the registers that lead out of one are worth a request
}

func (t *target) Space() unwind.Space { return t.Image }

func (t *target) inCode(addr uint64) bool {
	_, ok := t.Lookup(addr, codemap.Now)
	return ok
}

func (t *target) readRegisters() (err error) {
	t.stop.Regs, err = t.Stub.Registers(t.thread, t.trapped)
	return err
}

// reachStart runs past a boot ROM or a dynamic linker, and on to the function that was asked for.
func (t *target) reachStart(from string) error {
	t.thread = t.Stub.LastStop().Thread
	if err := t.readRegisters(); err != nil {
		return err
	}
	entry, pc := t.Entry()+t.Bias, t.stop.Regs.PC.Addr()
	start := pc
	if from != "" {
		addr, ok := t.FunctionNamed(from)
		if !ok {
			return fmt.Errorf("the ELF file has no function named %s", from)
		}
		start = addr + t.Bias
	} else if !t.inCode(pc) {
		start = entry
	}
	t.stop.Cause = verify.Joined
	if start == entry {
		t.stop.Cause = verify.Started
	}
	if start == pc {
		return nil
	}
	breakpointSize := map[elf.Machine]int{elf.EM_386: 1, elf.EM_X86_64: 1, elf.EM_AARCH64: 4}[t.CPU.Machine()]
	err := t.Stub.RunTo(t.ctx, start, cmp.Or(breakpointSize, 2))
	t.thread = t.Stub.LastStop().Thread
	if err == nil {
		t.LoadLibraries()
		err = t.readRegisters()
	}
	if errors.Is(err, gdbremote.ErrStillRunning) || err == nil && t.stop.Regs.PC.Addr() != start {
		return fmt.Errorf("the target was at %#x, and did not reach %s within %v", pc, cmp.Or(from, "its entry point"), gdbremote.Timeout)
	}
	return err
}

func (t *target) Next() (*verify.Stop, error) {
	if t.pending != nil {
		t.stop, t.pending = *t.pending, nil
	} else if t.begun {
		switch err := t.step(); {
		case errors.Is(err, gdbremote.ErrExited):
			return nil, io.EOF
		case errors.Is(err, gdbremote.ErrStillRunning):
			t.warn(fmt.Errorf("the check ends at %#x: that instruction waits, and a stub holds interrupts back while it steps", t.stop.Regs.PC.Addr()))
			return nil, io.EOF
		case err != nil:
			return nil, err
		}
	}
	t.begun = true
	return &t.stop, nil
}

func (t *target) step() error {
	before := t.stop.Regs
	var code [16]byte
	n, _ := t.ReadAt(code[:], int64(before.PC.Addr()))
	t.CPU.Decode(code[:n], before.PC.Addr(), &t.inst)
	if err := t.Stub.Step(t.ctx, t.thread); err != nil {
		return err
	}
	if err := t.readRegisters(); err != nil {
		return err
	}
	const pageSize = 4096
	pc := t.stop.Regs.PC.Addr()
	if !t.inCode(pc) && pc/pageSize != t.outside {
		t.outside = pc / pageSize
		t.LoadLibraries()
	}
	t.stop.Cause = verify.Stepped
	if _, ok := before.Get(cortexm.XPSR); ok && t.CPU.Machine() == elf.EM_ARM {
		t.followException(&before)
	} else if !explains(&t.inst, before.PC.Addr(), pc) {
		// A trap, a signal or the return from one. Nothing says where it has put the callers.
		t.stop.Cause, t.trapped = verify.Joined, t.inst.Flow != arch.Stop || !t.trapped
		return t.readRegisters()
	}
	return nil
}

// explains reports whether an instruction can lead from one pc to another by itself.
func explains(inst *arch.Inst, from, to uint64) bool {
	return to == from || to == from+uint64(inst.Len) || to == inst.Target || inst.Indirect || inst.Flow == arch.Return
}
