package record_test

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func knownEvents(t *testing.T) string {
	t.Helper()
	testprog.NeedRoot(t)
	return testprog.Compile(t, "gcc", "-O2", "-pthread", testprog.Testdata("events", "known.c"))
}

// wantTotals checks the exact stacks that hold each run of frames.
func wantTotals(t *testing.T, stacks testprog.Folded, want map[string]int) {
	t.Helper()
	for run, total := range want {
		stacks.Want(t, total, run)
	}
}

func TestEventsAreCountedAndWeighedExactly(t *testing.T) {
	t.Parallel()
	const small, large, thread = "main;small;allocate;malloc", "main;large;allocate;malloc", "start_thread;in_thread;allocate;malloc"
	prog, unoptimized := knownEvents(t), filepath.Join(testprog.TempDir(t), "prog")
	testprog.Run(t, "", "gcc", "-O0", "-no-pie", "-pthread", testprog.Testdata("events", "known.c"), "-o", unoptimized)
	for _, test := range []struct {
		flags, prog, mode string
		want              map[string]int
	}{
		{"-e uprobe:libc.so.6:malloc", prog, "malloc", map[string]int{small: 3000, large: 700, thread: 50}},
		{"-e uprobe:libc.so.6:malloc --weight arg0", prog, "malloc", map[string]int{small: 3000 * 24, large: 700 * 5000, thread: 50 * 100}},
		{"-e uprobe:malloc --every 50", prog, "malloc", map[string]int{small: 3000, large: 700, thread: 50}},
		// At the first instruction the frame pointer is still the caller's.
		{"-e uprobe:allocate --weight arg1", unoptimized, "malloc", map[string]int{"main;small;allocate": 3000, "main;large;allocate": 700}},
		{"-e uprobe:" + prog + ":small", prog, "malloc", map[string]int{"main;small": 1, "large": 0}},
		{"-e usdt:" + prog + ":shop:sale", prog, "sale", map[string]int{"main;sell": 10}},
		{"-e usdt:shop:sale --weight arg0", prog, "sale", map[string]int{"main;sell": 20}},
		{"-e usdt:shop:sale --weight arg0", unoptimized, "sale", map[string]int{"main;sell": 20}},
		{"-e usdt:shop:sale --weight arg1", prog, "sale", map[string]int{"main;sell": 400}},
		{"-e usdt:shop:sale --weight arg2", prog, "sale", map[string]int{"main;sell": -30}},
		{"-e usdt:shop:sale --weight arg3", prog, "sale", map[string]int{"main;sell": 90}},
		{"-e tracepoint:syscalls:sys_enter_write", prog, "write", map[string]int{"main;emit;write": 100, "main;in_child;emit;write": 20, "*": 120}},
		{"-e tracepoint:syscalls:sys_enter_write --weight arg2", prog, "write", map[string]int{"main;emit;write": 700}},
		{"-e tracepoint:syscalls:sys_enter_write --weight count", prog, "write", map[string]int{"main;in_child;emit;write": 140}},
		{"-e page-faults", prog, "fault", map[string]int{"main;fault;touch": 1000}},
		{"-e page-faults --capture perf --stack-limit 2K", prog, "fault", map[string]int{"main;fault;touch": 1000}},
	} {
		r := testprog.Recording{Flags: strings.Fields(test.flags)}
		stacks := r.Run(t, "--", test.prog, test.mode)
		// A dropped event is no fault on a busy machine, as long as it is counted.
		for try := 0; try < 5 && !strings.Contains(r.Stderr, "none lost"); try++ {
			stacks = r.Run(t, "--", test.prog, test.mode)
		}
		t.Run(test.flags, func(t *testing.T) { wantTotals(t, stacks, test.want) })
	}
}

func TestProbeOnGoFunctionReadsItsRegisters(t *testing.T) {
	t.Parallel()
	testprog.NeedRoot(t)
	for _, flags := range []string{"-ldflags=-s -w", "-ldflags=-w"} {
		prog := filepath.Join(testprog.TempDir(t), "prog")
		testprog.Run(t, "", "go", "build", flags, "-o", prog, testprog.Testdata("events", "orders.go"))
		for weight, each := range map[string]int{"arg1": 11, "arg7": 3} {
			r := testprog.Recording{Flags: []string{"-e", "uprobe:main.order", "--weight", weight}}
			wantTotals(t, r.Run(t, "--", prog), map[string]int{"main.customer;main.order": 5 * each})
		}
	}
}

func TestNegativeSumIsListedButHasNoShare(t *testing.T) {
	t.Parallel()
	testprog.NeedRoot(t)
	const source = "void pay(long sum) {}\nvoid refund(void) { pay(-60); }\nint main(void) { pay(100); refund(); }"
	saved := filepath.Join(t.TempDir(), "a.pb.gz")
	r := testprog.Recording{Flags: []string{"-e", "uprobe:pay", "--weight", "arg0", "-o", saved}}
	wantTotals(t, r.Run(t, "--", testprog.Compile(t, "gcc", testprog.WriteFile(t, "main.c", source))), map[string]int{"main;pay": 100, "refund;pay": -60})
	graph := testprog.Succeed(t, "report", saved, "--format", "svg")
	if strings.Contains(graph.Stdout, "refund") || !strings.Contains(graph.Stdout, "pay") || !strings.Contains(graph.Stderr, "1 stack with a negative sum") {
		t.Errorf("got:\n%s%s", graph.Stderr, graph.Stdout)
	}
}

func TestWaitsWeighWhatTheyTook(t *testing.T) {
	t.Parallel()
	prog := knownEvents(t)
	for _, flags := range []string{"-e offcpu", "-e offcpu --capture perf", "-e wall"} {
		r := testprog.Recording{Flags: strings.Fields(flags)}
		stacks := r.Run(t, "--", prog, "sleep").Exact()
		for line := range strings.Lines(r.Stdout) {
			var name string
			var took float64
			if _, err := fmt.Sscan(line, &name, &took); err != nil {
				t.Fatal(err)
			}
			got := float64(stacks.With("main;" + name).Total())
			want, allowed := took, 0.05*took
			if name == "work" { // a timer only estimates, and misses the time that a hypervisor takes
				allowed = 0.5 * took
				if flags != "-e wall" {
					want, allowed = 0, 0.05*took
				}
			}
			if math.Abs(got-want) > allowed {
				t.Errorf("%s: %s has %.0f ns, want %.0f:%v", flags, name, got, want, stacks)
			}
		}
		if strings.Count(r.Stdout, "\n") != 3 {
			t.Errorf("the program printed %q", r.Stdout)
		}
	}
}

func TestThreadThatNeverWakesHasItsWait(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(knownEvents(t), "wait")
	if _, err := cmd.StdinPipe(); err != nil { // the program waits for input, which never comes
		t.Fatal(err)
	}
	startAndRead(t, cmd)
	r := testprog.Recording{Flags: []string{"-e", "offcpu"}}
	stacks := r.Run(t, "-p", fmt.Sprint(cmd.Process.Pid), "-d", "500ms")
	if got := stacks.Exact().With("main").With("read").Total(); got < 475e6 || stacks.Total() != got {
		t.Errorf("want 500 ms in read, got:%v", stacks)
	}
}

func TestFloodIsCountedInFull(t *testing.T) {
	t.Parallel()
	const calls = 300_000
	// The target stops us, so that the ring must overflow.
	script := fmt.Sprintf("kill -STOP $PPID; exec %s flood %d", knownEvents(t), calls)
	r := testprog.Recording{Flags: []string{"-e", "uprobe:libc.so.6:malloc", "--weight", "arg0"}}
	stacks := runStopped(t, &r, "--", "bash", "-c", script)
	if !regexp.MustCompile(`samples lost.*--every`).MatchString(r.Stderr) {
		t.Fatalf("nothing was lost:\n%s", r.Stderr)
	}
	if kept, lost := stacks.With("main;small;allocate;malloc").Total()/24, lostSamples(r.Stderr); kept+lost != calls {
		t.Errorf("%d kept and %d lost of %d calls", kept, lost, calls)
	}
}

func TestBadEventsAreExplained(t *testing.T) {
	t.Parallel()
	prog := knownEvents(t)
	tests := map[string]string{
		"-e uprobe:alocate":                                   "did you mean allocate",
		"-e uprobe:libc.so.6:maloc":                           "did you mean malloc",
		"-e uprobe:libc.so.6:strlen":                          "only picks an implementation",
		"-e uprobe:libnothing.so:f":                           "give its path",
		"-e uprobe:small --weight arg9":                       "only arg0 to arg",
		"-e uprobe:small --weight size":                       "arg0 is the first",
		"-e uprobe:small --capture perf":                      "need the eBPF capture",
		"-e usdt:shop:sales":                                  "did you mean shop:sale",
		"-e usdt:shop:sale --weight arg4":                     "has 4 arguments",
		"-e usdt:sale":                                        "unknown event",
		"-e tracepoint:sched:sched_swich":                     "did you mean sched:sched_switch",
		"-e tracepoint:sched:sched_switch --weight prev_comm": "not a number",
		"-e tracepoint:sched:sched_switch --weight pid":       "prev_pid",
		"-e cpu --every 2":                                    "thinned with -F",
		"-e offcpu --weight arg0":                             "needs an event with arguments",
		"-e nothing":                                          "use cpu, offcpu, wall",
		"-e kprobe:vfs_rede":                                  "no kprobes|did you mean vfs_read",
	}
	for flags, want := range tests {
		cmd, _ := (&testprog.Recording{Flags: strings.Fields(flags)}).Command(t, "--", prog, "sleep")
		out, err := cmd.CombinedOutput()
		if err == nil || !regexp.MustCompile(want).Match(out) || strings.Count(string(out), "\n") != 1 {
			t.Errorf("%s: got %v and %q, want one line with %q", flags, err, out, want)
		}
	}
}

func TestHardwareCounterIsSampledOrSaidToBeMissing(t *testing.T) {
	t.Parallel()
	cmd, folded := (&testprog.Recording{Flags: []string{"-e", "instructions"}}).Command(t, "--", knownEvents(t), "sleep")
	out, err := cmd.CombinedOutput()
	if strings.Contains(string(out), "no such hardware counter") && err != nil {
		t.Skip("this machine has no hardware counters")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if stacks := testprog.ReadFolded(t, folded); stacks.Share(stacks.With("main;work")) < 0.5 {
		t.Errorf("most instructions are in work, but got:%v", stacks)
	}
}
