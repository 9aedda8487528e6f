package record_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestTinyLeafKeepsItsCaller(t *testing.T) {
	for _, flag := range []string{"-fno-omit-frame-pointer", "-fomit-frame-pointer"} {
		prog := compile(t, "leaf.c", flag)
		t.Run(flag, func(t *testing.T) {
			withEachCapture(t, func(t *testing.T, r *testprog.Recording) {
				saved := filepath.Join(testprog.TempDir(t), "leaf.pb.gz")
				giveToNobody(t, filepath.Dir(saved))
				r.Flags = append(r.Flags, "-o", saved)
				// The leaf has no body, so its samples are all in its prologue or epilogue.
				r.Enough = func(stacks testprog.Folded) bool {
					return stacks.With("leaf").Total() >= 200 && sampledAddresses(t, saved, "leaf") >= 3
				}
				wantAll(t, r.Spin(t, prog).With("leaf"), startUp+"main;outer;middle;leaf")
			})
		})
	}
}

func sampledAddresses(t *testing.T, saved, function string) (count int) {
	t.Helper()
	data, err := os.ReadFile(saved)
	if err != nil {
		t.Fatal(err)
	}
	p, err := pprof.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	for _, location := range p.Location {
		if len(location.Line) > 0 && location.Line[0].Function.Name == function {
			count++
		}
	}
	return count
}

func TestVDSO(t *testing.T) {
	prog := testprog.Case(t, "vdso")
	withEachCapture(t, func(t *testing.T, r *testprog.Recording) {
		const inVDSO = "clock_gettime;*;$"
		stacks := r.Spin(t, prog).With(inVDSO)
		wantAll(t, stacks, startUp+"main;outer;now;clock_gettime")
		if below := stacks.Without("now;clock_gettime;$"); stacks.Share(below) < 0.5 {
			t.Errorf("few samples are inside the vdso:%v", stacks)
		}
	})
}

func TestLazyBinding(t *testing.T) {
	prog := compile(t, "lazy.c", "-Wl,-z,lazy")
	withEachCapture(t, func(t *testing.T, r *testprog.Recording) {
		r.Enough = testprog.HoldsAll(200, "caller;*;_dl_fixup")
		stacks := r.Spin(t, "env", "LD_BIND_NOT=1", prog)
		wantAll(t, stacks.With("caller;*;_dl_fixup"), startUp+"main;caller;_dl_runtime_resolve*;_dl_fixup")
		stacks.WantShare(t, startUp+"main;caller", 0.95)
	})
}

func TestDeepRecursion(t *testing.T) {
	prog := compile(t, "deep.c")
	depths := func(stacks testprog.Folded) (least, most int) {
		least = 1 << 30
		for stack := range stacks {
			depth := strings.Count(stack, "recurse;")
			least, most = min(least, depth), max(most, depth)
		}
		return least, most
	}
	t.Run("every frame is counted", func(t *testing.T) {
		stacks := withBPF(t).Spin(t, prog).With("spin")
		wantAll(t, stacks, startUp+"main;recurse")
		if least, most := depths(stacks); least != 10000 || most != 10000 {
			t.Errorf("stacks have from %d to %d frames of recurse, want 10000", least, most)
		}
	})
	cutAt := func(t *testing.T, r *testprog.Recording, limit int, remedy string) {
		const frameSize = 16
		stacks := r.Spin(t, prog).With("spin;$") // what spin calls takes room too: the dynamic linker over a kilobyte
		wantNone(t, stacks.Without("^;[truncated: memory-missing];recurse"), "stacks are not marked as cut")
		if least, most := depths(stacks); least < limit/frameSize-50 || most > limit/frameSize {
			t.Errorf("stacks have from %d to %d frames in %d bytes", least, most, limit)
		}
		if !strings.Contains(r.Stderr, "memory-missing") || !strings.Contains(r.Stderr, remedy) {
			t.Errorf("the summary lacks the reason or %q:\n%s", remedy, r.Stderr)
		}
	}
	t.Run("a lower cap marks the cut", func(t *testing.T) { cutAt(t, withBPF(t, "--stack-limit", "100K"), 100<<10, "--stack-limit") })
	t.Run("perf events mark the cut", func(t *testing.T) { cutAt(t, unprivileged(), 64<<10, "as root") })
	t.Run("a depth limit marks the cut", func(t *testing.T) {
		stacks := withBPF(t, "--max-depth", "3").Spin(t, prog).With("spin;$")
		wantNone(t, stacks.Without("^;[truncated: depth-limit];recurse;recurse;spin"), "stacks are not cut at three frames")
	})
}

func TestCyclicChainEnds(t *testing.T) {
	prog := compile(t, "cycle.c", "-fno-omit-frame-pointer")
	withEachCapture(t, func(t *testing.T, r *testprog.Recording) {
		// The table leads round the loop. Either the instructions give the true caller or the walk says that it failed.
		stacks := r.Spin(t, prog).With("spin")
		wantNone(t, stacks.Without("^;[truncated: bad-address];outer;cyclic;spin").Without("main;outer;cyclic;spin"), "the walk went wrong")
		if stacks.Total() < 200 {
			t.Errorf("only %d samples are in spin", stacks.Total())
		}
	})
}

func TestKernelFrames(t *testing.T) {
	prog := compile(t, "syscalls.c")
	for _, capture := range []string{"bpf", "perf"} {
		t.Run(capture, func(t *testing.T) {
			testprog.NeedRoot(t)
			r := testprog.Recording{Flags: []string{"--capture", capture}, Enough: testprog.HoldsAll(200, "vfs_read")}
			stacks := r.Spin(t, prog)
			stacks.WantShare(t, startUp+"main;read_zeros;read;entry_SYSCALL*;do_syscall_64;*;vfs_read", 0.9)
			wantNone(t, stacks.With("[kernel]*"), "kernel frames have no name")
		})
	}
	t.Run("unprivileged", func(t *testing.T) {
		r := unprivileged()
		r.Run(t, "--", prog, "0.1")
		if n := strings.Count(r.Stderr, "cannot see kernel time, stacks over 64 KiB"); n != 1 || !strings.Contains(r.Stderr, "run as root") {
			t.Errorf("want one notice with a remedy, got:\n%s", r.Stderr)
		}
	})
}

func TestRecordingFromInsideAPIDNamespace(t *testing.T) {
	prog := testprog.Case(t, "fork")
	cmd, folded := withBPF(t).Command(t, "--", "sh", "-c", `"$0" 0.1; "$0" 0.1`, prog)
	cmd.Path = testprog.Need(t, "unshare")
	cmd.Args = append([]string{"unshare", "--pid", "--fork", "--mount-proc"}, cmd.Args...)
	testprog.Output(t, cmd)
	stacks := testprog.ReadFolded(t, folded)
	wantAll(t, stacks.With("spin"), startUp+"main;child;grandchild;spin")
}
