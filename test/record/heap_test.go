package record_test

import (
	"fmt"
	"maps"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func knownLeaks(t *testing.T, compiler string, flags ...string) string {
	t.Helper()
	testprog.NeedRoot(t)
	source := map[bool]string{false: "leaks.c", true: "leaks.cc"}[compiler == "g++"]
	return testprog.Compile(t, compiler, append(flags, "-O1", "-g", "-fno-builtin", "-pthread", testprog.Testdata("events", source))...)
}

func everyByte() *testprog.Recording {
	return &testprog.Recording{Flags: []string{"-e", "heap", "--every", "1"}}
}

// preloading returns the start of a command that runs with one of Debian's allocators.
func preloading(t *testing.T, library string) []string {
	t.Helper()
	paths, _ := filepath.Glob("/usr/lib/*-linux-gnu/" + library)
	if len(paths) == 0 {
		testprog.Missing(t, library+" is not installed")
	}
	return []string{"--", "env", "LD_PRELOAD=" + paths[0]}
}

// ownLeaks sums by the frames of the fixture's own, and leaves out what the libraries keep for themselves.
func ownLeaks(stacks testprog.Folded) map[string]int {
	own := map[string]int{}
	for stack, bytes := range stacks {
		frames := slices.DeleteFunc(strings.Split(stack, ";"), func(name string) bool {
			return name != "main" && name != "failures" && !strings.HasPrefix(name, "leak_") && !strings.HasPrefix(name, "freed_")
		})
		if len(frames) > 0 && frames[len(frames)-1] != "main" {
			own[strings.Join(frames, ";")] += bytes
		}
	}
	return own
}

func valgrindsLeaks(t *testing.T, command ...string) map[string]int {
	t.Helper()
	flags := []string{"--log-fd=1", "--leak-check=full", "--show-leak-kinds=all", "--num-callers=50", "--undef-value-errors=no"}
	log := testprog.Run(t, "", "valgrind", append(flags, command...)...)
	record := regexp.MustCompile(`== ([\d,]+) (?:\(([\d,]+) direct, .*\) )?bytes in .* loss record .*\n((?:==\d+== +(?:at|by) .*\n)+)`)
	stacks := testprog.Folded{}
	for _, match := range record.FindAllStringSubmatch(log, -1) {
		direct := match[1]
		if match[2] != "" {
			direct = match[2]
		}
		bytes, _ := strconv.Atoi(strings.ReplaceAll(direct, ",", ""))
		var names []string
		for _, frame := range slices.Backward(regexp.MustCompile(`: (\w+)`).FindAllStringSubmatch(match[3], -1)) {
			names = append(names, frame[1])
		}
		stacks[strings.Join(names, ";")] += bytes
	}
	own := ownLeaks(stacks)
	if len(own) < 7 {
		t.Fatalf("valgrind has found too few leaks:\n%s", log)
	}
	return own
}

func wantLeaks(t *testing.T, r *testprog.Recording, want map[string]int, args ...string) testprog.Folded {
	t.Helper()
	stacks := r.Run(t, args...)
	if got := ownLeaks(stacks); !maps.Equal(got, want) || !strings.Contains(r.Stderr, "none lost") {
		t.Errorf("%v:\n got %v\nwant %v\n%s", args, got, want, r.Stderr)
	}
	return stacks
}

var otherAllocators = []string{"libjemalloc.so.2", "libtcmalloc_minimal.so.4"}

func TestLeaksEqualValgrinds(t *testing.T) {
	t.Parallel()
	t.Run("C", func(t *testing.T) {
		t.Parallel()
		prog := knownLeaks(t, "gcc")
		want := valgrindsLeaks(t, prog, "blocks")
		commands := [][]string{{"--", prog}, {"--", knownLeaks(t, "gcc", "-static")}, {"--", knownLeaks(t, "musl-gcc")}, {"--", knownLeaks(t, "musl-gcc", "-static")}}
		for _, library := range otherAllocators {
			commands = append(commands, append(preloading(t, library), prog))
		}
		for _, command := range commands {
			stacks := wantLeaks(t, everyByte(), want, append(command, "blocks")...)
			// An allocator's own mappings must not count beside its blocks. musl maps a thread's stack, and frees it.
			if others := stacks.Without("leak_*").Total(); others > 100<<10 {
				t.Errorf("%v: %d more bytes are live:%v", command, others, stacks.Without("leak_*"))
			}
		}
	})
	t.Run("C++", func(t *testing.T) {
		t.Parallel()
		prog := knownLeaks(t, "g++")
		want := valgrindsLeaks(t, prog)
		commands := [][]string{{"--", prog}, {"--", knownLeaks(t, "g++", "-static")}}
		for _, library := range otherAllocators {
			commands = append(commands, append(preloading(t, library), prog))
		}
		for _, command := range commands {
			r := everyByte()
			wantLeaks(t, r, want, append(command, "throw")...)
			if !strings.Contains(r.Stdout, "caught") {
				t.Errorf("%v: new has not thrown", command)
			}
		}
	})
}

func TestMappingsAreFollowedInPart(t *testing.T) {
	t.Parallel()
	const page = 4096
	prog := knownLeaks(t, "gcc")
	for _, start := range [][]string{{"--"}, preloading(t, "libtcmalloc_minimal.so.4")} {
		wantTotals(t, everyByte().Run(t, append(start, prog, "mappings")...), map[string]int{
			"map_kept": 16 * page, "map_with_hole": 32 * page, "map_over": 16 * page, "map_grown": 1024 * page, "map_freed": 0, "map_reserved": 0,
		})
	}
}

func TestHeapIsFollowedThroughForkAndExec(t *testing.T) {
	t.Parallel()
	want := map[string]int{"main;leak_before_fork": 1000, "main;leak_in_child": 2000, "main;leak_after_exec": 2 * 5000}
	stacks := wantLeaks(t, everyByte(), want, "--", "sh", "-c", `"$0" family; true`, knownLeaks(t, "gcc"))
	wantNone(t, stacks.With("map_freed"), "a mapping has outlived an exec")
}

func TestHeapIsEstimatedWithoutBias(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "a.pb.gz")
	r := testprog.Recording{Flags: []string{"-e", "heap", "-o", saved}}
	stacks := r.Run(t, "--", knownLeaks(t, "gcc"), "much")
	wantNear := func(what string, got int, want float64) {
		t.Logf("%s is off by %+.1f%%", what, 100*(float64(got)/want-1))
		if math.Abs(float64(got)-want) > want/10 { // over five standard errors
			t.Errorf("%s has %d bytes, want %.0f\n%s", what, got, want, r.Stderr)
		}
	}
	for _, function := range []string{"leak_small", "leak_medium", "leak_huge", "leak_in_step"} {
		wantNear(function, stacks.With(function).Total(), 50e6)
	}
	wantNone(t, stacks.With("freed_by_parent"), "what was freed")
	wantSummary(t, r.Stderr, `^1[89]\dMiB still live at the end, of (29|3[0-7])\dMiB allocated`, `MiB  leak_many\n`)

	live, summary := testprog.Report(t, saved)
	if !maps.Equal(live, stacks) || !strings.HasPrefix(summary, strings.SplitAfter(r.Stderr, "\n")[0]) {
		t.Errorf("the saved profile gives:%v\n%s", live, summary)
	}
	allocated, _ := testprog.Report(t, saved, "-e", "alloc_space")
	wantNear("all that leak_in_step has allocated", allocated.With("leak_in_step").Total(), 12208*16384)
	parsed, err := profile.ParseData([]byte(testprog.ReadFile(t, saved)))
	if err != nil || len(parsed.SampleType) != 3 || parsed.DefaultSampleType != "inuse_space" || parsed.SampleType[2].Type != "alloc_space" {
		t.Errorf("pprof reads %v, %v", parsed, err)
	}
}

func TestChurnInARunningProcessIsNoLeak(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(knownLeaks(t, "gcc"), "churn")
	startAndRead(t, cmd)
	saved := filepath.Join(t.TempDir(), "a.pb.gz")
	var allocated int
	r := testprog.Recording{Flags: []string{"-e", "heap", "-o", saved}, Enough: func(testprog.Folded) bool {
		all, _ := testprog.Report(t, saved, "-e", "alloc_space")
		allocated = all.With("churn").Exact().Total()
		return allocated > 200e6
	}}
	live := r.Attach(t, cmd.Process.Pid).Total()
	t.Logf("%d of %d bytes are live", live, allocated)
	// It holds 64 blocks at any time, and has one in each thread's hand.
	if live > allocated/100 || live > 66*16384 || strings.Contains(r.Stderr, "warning") {
		t.Errorf("%d of %d bytes are live:\n%s", live, allocated, r.Stderr)
	}
}

func TestLostFreeIsNoLeakOrIsSaid(t *testing.T) {
	t.Parallel()
	prog := knownLeaks(t, "gcc")
	r := everyByte()
	stacks := r.Run(t, "--", prog, "flood", "0")
	wantSummary(t, r.Stderr, `samples lost`)
	wantNone(t, stacks.With("main"), "all was freed while the ring was full")

	stacks = r.Run(t, "--", prog, "flood", "20000")
	wantNone(t, stacks.With("malloc"), "all blocks were freed")
	wantSummary(t, r.Stderr, `warning: .* of mmap and munmap .* may have been freed`)
}

func TestHeapSaysWhatItCannotSee(t *testing.T) {
	t.Parallel()
	const secretFree = `static char block[64]; void *volatile sink;
		__attribute__((noipa)) void *malloc(unsigned long size) { return block; }
		int main(void) { sink = malloc(1); sink = malloc(1); }`
	prog, goProg := knownLeaks(t, "gcc"), filepath.Join(testprog.TempDir(t), "prog")
	testprog.Run(t, "", "go", "build", "-o", goProg, testprog.Testdata("events", "orders.go"))
	privileged := knownLeaks(t, "gcc")
	testprog.Run(t, "", "chown", "65534", privileged)
	testprog.Run(t, "", "chmod", "4755", privileged)
	for want, command := range map[string][]string{
		"a set-user-ID program ran":              {privileged, "blocks"},
		"heap of Go are not seen":                {goProg},
		"heap of V8 are not seen":                {testprog.Need(t, "node"), "--version"},
		"heap of the JVM are not seen":           {testprog.Need(t, "java"), "-Xinternalversion"},
		"must keep its symbols":                  {knownLeaks(t, "gcc", "-static", "-s"), "blocks"},
		"after its main thread had ended":        {prog, "lonely"},
		"freed by a function that is not probed": {testprog.Compile(t, "gcc", "-O1", "-fno-builtin", testprog.WriteFile(t, "main.c", secretFree))},
	} {
		r := everyByte()
		r.Run(t, append([]string{"--"}, command...)...)
		if strings.Count(r.Stderr, want) != 1 {
			t.Errorf("%v: want one line with %q in:\n%s", command, want, r.Stderr)
		}
	}
	out := t.TempDir() + "/a.folded"
	testprog.Refuse(t, "give a command or -p", "record", "-o", out, "-e", "heap", "--cgroup", testprog.NewCgroup(t, "").Name())
	testprog.Refuse(t, "need the eBPF capture", "record", "-o", out, "-e", "heap", "--capture", "perf", "--", "true")
}

func TestHeldCommandKeepsItsSignalsAndStatus(t *testing.T) {
	t.Parallel()
	testprog.NeedRoot(t)
	const script = `trap 'echo trapped' USR1; kill -USR1 $$; (exit 3); echo $?; echo $$ >&2; kill -STOP $$; exit 7`
	cmd, _ := everyByte().Command(t, "--", "sh", "-c", script)
	var stdout strings.Builder
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	testprog.Start(t, cmd)
	var pid int
	if _, err := fmt.Fscanln(stderr, &pid); err != nil {
		t.Fatal(err)
	}
	stoppedFor := 0
	testprog.WaitFor(t, "the command to stay stopped", func() bool {
		status, err := procfs.ReadStatus(pid)
		if err != nil {
			t.Fatal("it has gone on: ", err)
		}
		stoppedFor++
		if status.State != 't' && status.State != 'T' {
			stoppedFor = 0
		}
		return stoppedFor == 10
	})
	testprog.WaitFor(t, "the command to end", func() bool { return syscall.Kill(pid, syscall.SIGCONT) != nil })
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 7 || stdout.String() != "trapped\n3\n" {
		t.Errorf("got status %d and %q", cmd.ProcessState.ExitCode(), stdout.String())
	}
}
