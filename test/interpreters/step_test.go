package interpreters_test

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// step gives the managed stack at each of some instructions of a program's main thread, once it is ready.
func step(t *testing.T, cmd *exec.Cmd, count int, visit func(stack.Stack, int)) {
	testprog.Await(t, cmd)
	pid := cmd.Process.Pid
	oneCPU, restore := testprog.ShareOneCPU()
	defer restore()
	must(t, unix.SchedSetaffinity(pid, oneCPU))
	await := func() {
		_, err := unix.Wait4(pid, nil, unix.WALL, nil)
		must(t, err)
	}
	must(t, unix.PtraceAttach(pid))
	await()
	defer func() { must(t, unix.PtraceDetach(pid)) }()

	cpu := cpus.Native()
	native, err := machine.Find(cpu.Machine(), cpu.Layout().WordSize)
	must(t, err)
	modules := objfile.NewModules(cpu, objfile.Options{NoSymbols: true})
	defer modules.Close()
	space := process.NewLiveSpace(modules, pid)
	space.SetStandsStill()
	must(t, space.ReadLive(0))
	mappings, _, err := procfs.Maps(pid)
	must(t, err)
	walker := unwind.NewWalker(cpu.Layout())
	var trace stack.Trace
	for range count {
		must(t, unix.PtraceSingleStep(pid))
		await()
		thread := capture.Stopped{TID: pid}
		if !ptrace.ReadRegisters(native, &thread) {
			t.Fatal("it has ended")
		}
		copier := ptrace.StackCopier{Memory: ptrace.Memory(pid), Machine: native, Mappings: mappings, Plan: space.Plan().Steps, Limit: 1 << 20}
		copier.CopyThread(&thread)
		thread.Snapshot.Time = clock.Now()
		walker.Walk(space, &thread.Snapshot, &trace)
		visit(stack.Filter{View: stack.ViewManaged}.Apply(trace.Symbolize()), 1)
	}
}
