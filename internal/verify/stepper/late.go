//go:build linux && amd64

package stepper

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/verify"
)

// lateStart lets the program run at full speed until it is time to step.
type lateStart struct {
	stepping   bool
	deadline   time.Time
	timer      *time.Timer
	symbol     string
	searched   map[*objfile.Module]uint64 // the symbol's address in each module, or 0
	breakpoint uint64
	found      bool
}

func (p *Process) delay(options Options, program *os.Process) {
	p.stepping = options == Options{}
	p.symbol, p.searched = options.From, map[*objfile.Module]uint64{}
	p.deadline = time.Now().Add(options.After)
	if options.After > 0 {
		p.timer = time.AfterFunc(options.After, func() { _ = program.Signal(unix.SIGSTOP) })
	}
}

// NeverStarted returns why no instruction was stepped, or nil.
func (p *Process) NeverStarted() error {
	switch {
	case p.stepping:
		return nil
	case p.timer != nil && p.deadline != time.Time{}:
		return fmt.Errorf("the command ended %v before it was time to start", time.Until(p.deadline).Round(time.Millisecond))
	case p.found:
		return fmt.Errorf("the command never called %s", p.symbol)
	}
	return fmt.Errorf("no symbol table of the command or its libraries has a function %s; give its name as the linker spells it", p.symbol)
}

// runRequest stops at system calls for as long as one may yet load the symbol.
func (p *Process) runRequest() int {
	if p.symbol != "" && p.breakpoint == 0 {
		return unix.PTRACE_SYSCALL
	}
	return unix.PTRACE_CONT
}

// reached reports whether stepping starts with this stop.
func (p *Process) reached(t *thread, pc uint64) bool {
	if time.Now().Before(p.deadline) {
		return false
	}
	p.deadline = time.Time{}
	if p.symbol == "" {
		return true
	}
	if p.breakpoint == 0 && (p.stale || len(p.searched) == 0) {
		p.breakpoint = p.findSymbol()
		if p.breakpoint != 0 {
			p.found = true
			p.stopOthers(t)
		}
	}
	return p.breakpoint != 0 && pc == p.breakpoint
}

func (p *Process) findSymbol() uint64 {
	for code := range p.mappings().All() {
		module, ok := objfile.ModuleOf(code.Code.Module())
		if !ok {
			continue
		}
		addr, known := p.searched[module]
		if !known {
			addr, _ = module.FunctionNamed(p.symbol)
			p.searched[module] = addr
		}
		if addr != 0 && code.Contains(addr+code.Bias) {
			return addr + code.Bias
		}
	}
	return 0
}

func (p *Process) begin(t *thread) {
	p.stepping, p.stale, p.breakpoint = true, true, 0
	for _, other := range p.threads {
		other.cause = verify.Joined
	}
	p.stopOthers(t)
}

func (p *Process) stopOthers(t *thread) {
	for id := range p.threads {
		if id != t.id {
			_ = unix.Tgkill(p.pid, id, unix.SIGSTOP) // it may have ended
		}
	}
}

// watch keeps a thread's breakpoint up to date. One in hardware changes no code, so a child that
// the program forks is not hurt by it.
func (p *Process) watch(t *thread) error {
	if t.watches == p.breakpoint {
		return nil
	}
	if err := setBreakpoint(t.id, p.breakpoint); err != nil {
		return fmt.Errorf("cannot set a breakpoint at %s: %w", p.symbol, err)
	}
	t.watches = p.breakpoint
	return nil
}
