//go:build kernels

// Package kernels_test boots Debian's kernel under QEMU on each CPU, and runs truestack there.
package kernels_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const (
	record = "/truestack record -F 199 -o - --format folded "
	chain  = "^;_start;*;main;outer;spin"
	goMain = "^;runtime.goexit;runtime.main;main.main;"
)

// A step is a command in the guest. Of its stacks that hold the marker, most must hold the run.
type step struct{ command, marker, run string }

var steps = []step{
	{record + "--capture bpf -- /plain 2", "spin", chain},
	{record + "--capture perf -- /plain 2", "spin", chain},
	{record + "--capture bpf -- /signed 2", "spin", chain},
	{record + "--capture bpf -- /altstack 2", "spin", "start_thread;worker;outer;*;handler;spin"},
	{record + "--capture bpf -- /go callers 2", "main.spin", "^;runtime.goexit;main.callers.func1;main.value.step;*;main.inlined;main.spin"},
	{record + "--capture bpf -- /go fault 2", "main.spin", goMain + "main.fault;main.dereference;runtime.sigpanic;*;main.spin"},
	{record + "--capture bpf -- /go systemstack 2", "runtime.callers.func1", goMain + "main.systemStack;runtime.Callers;runtime.callers;runtime.systemstack;runtime.callers.func1"},
	{record + "--capture bpf -- /go morestack 3", "runtime.copystack", "^;runtime.goexit;main.startGrowing;main.grow;*;runtime.morestack;runtime.newstack"},
	{record + "--capture bpf -- /go signal 4", "runtime.sigtramp", goMain + "main.signals;*;runtime.sigtramp"},
	{record + "--capture bpf -- /go vdso 2", "time.now", goMain + "main.clock;main.running"},
	{record + "--capture bpf -- /cgo callback 3", "main.spin", goMain + "main.callback;*;c_outer;goMiddle;*;c_inner;goInnermost;*;main.spin"},
	{record + "--capture ptrace -- /signed 2", "spin", chain},
	{record + "--capture ptrace -- /altstack 2", "spin", "start_thread;worker;outer;*;handler;spin"},
	{record + "--capture ptrace -- /cgo callback 5", "main.spin", goMain + "main.callback;*;c_outer;goMiddle;*;c_inner;goInnermost;*;main.spin"},
	{record + "-e uprobe:outer -- /plain 0.1", "outer", "^;_start;*;main;outer;$"},
	{record + "-e offcpu --wakers -- /waits contend 3", "want_lock", "waiter;want_lock;*;[woken by];*;holder;sleep_with_lock"},
	{record + "-e offcpu --wakers -- /waits causes", "in_sleep", "in_sleep;*;[woken by];[kernel]"},
	{record + "-e heap --every 1 -- /leaks blocks", "malloc", "main;*;leak_large;malloc"},
	{record + "-e heap -- /leaks mappings", "main", "main;*;map_grown;mremap"},
	{record + "-e heap --every 1 -- /leaks family", "leak_after_exec", "main;leak_after_exec;malloc"},
	{command: "/plain 600 &"},
	{record + "--capture bpf -a -d 2s", "spin", chain},
	{"/truestack dump --format json PID", "spin", chain},
	{command: "/goroutines &"},
	{"/truestack dump --format json PID", "main.inlined", "^;runtime.goexit;main.receive;main.inlined"},
	{"/truestack dump --format json PID", "main.spin", "^;runtime.goexit;main.withCallers;main.outer;main.spin"},
}

func addPrograms(t *testing.T, g testprog.Guest, root string) {
	buildGo := func(name, dir, cgo string, args ...string) {
		g.BuildGo(t, filepath.Join(root, name), dir, cgo, args...)
	}
	buildGo("go", testprog.Testdata("record", "gostacks"), "0", "-ldflags=-s -w", ".")
	buildGo("cgo", testprog.Testdata("record", "gostacks"), "1", "-ldflags=-extldflags=-static", ".")
	buildGo("goroutines", testprog.Testdata("dump", "goroutines"), "0", "-ldflags=-s -w", ".")
	signing := map[string]string{"amd64": "-fcf-protection", "arm64": "-mbranch-protection=standard"}[g.GOARCH]
	for name, args := range map[string]string{
		"plain": "plain.c", "signed": "plain.c " + signing, "altstack": "sigaltstack/main.c",
		"waits": "../events/waits.c", "leaks": "../events/leaks.c -fno-builtin",
	} {
		testprog.Run(t, testprog.Testdata("cases"), g.Compiler, strings.Fields("-O2 -g -static -fno-optimize-sibling-calls -o "+filepath.Join(root, name)+" "+args)...)
	}
}

func TestMain(m *testing.M) { testprog.Main(m) }

func TestKernels(t *testing.T) {
	for _, g := range testprog.Guests {
		t.Run(g.GOARCH, func(t *testing.T) {
			t.Parallel()
			var commands []string
			for _, s := range steps {
				commands = append(commands, s.command)
			}
			root := g.NewRoot(t, commands...)
			addPrograms(t, g, root)
			console := g.Boot(t, g.Kernel(t), root, "")
			for i, s := range steps {
				before, rest, _ := strings.Cut(console, fmt.Sprintf("<%d>", i))
				out, _, _ := strings.Cut(rest, fmt.Sprintf("</%d>", i))
				if s.marker != "" {
					t.Run(fmt.Sprint(i), func(t *testing.T) {
						s.check(t, out)
						if t.Failed() {
							t.Logf("%s\n%s", s.command, before[max(0, len(before)-1200):])
						}
					})
				}
			}
		})
	}
}

func (s step) check(t *testing.T, out string) {
	var stacks testprog.Folded
	if strings.HasPrefix(out, "{") {
		d := testprog.ParseDump(t, out)
		stacks = testprog.Fold(append(d.Threads, d.Goroutines...)...)
	} else {
		// The program's own line comes first.
		stacks = testprog.ParseFolded(t, regexp.MustCompile(`(?m)^.*\D\n`).ReplaceAllString(out, ""))
	}
	stacks.With(s.marker).WantShare(t, s.run, 0.9)
}
