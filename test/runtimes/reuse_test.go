package runtimes_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// A hardship is a way in which samples come to be read late. It runs beside a recording until that is done.
type hardship func(t *testing.T, recorder *exec.Cmd, done <-chan struct{})

var hardships = map[string]hardship{
	"busy": func(t *testing.T, _ *exec.Cmd, done <-chan struct{}) {
		testprog.KeepCPUsBusy(t, 2)
		<-done
	},
	// Pauses of all lengths let an address go through one, two and many owners unseen.
	"paused": func(_ *testing.T, recorder *exec.Cmd, done <-chan struct{}) {
		for pause := 10 * time.Millisecond; sleep(200*time.Millisecond, done); pause += pause / 2 {
			pauseFor(recorder, pause%(500*time.Millisecond))
		}
	},
	"paused to the end": func(_ *testing.T, recorder *exec.Cmd, done <-chan struct{}) {
		if sleep(2*time.Second, done) {
			pauseFor(recorder, 3*time.Second)
		}
	},
}

func sleep(d time.Duration, done <-chan struct{}) (goOn bool) {
	select {
	case <-done:
		return false
	case <-time.After(d):
		return true
	}
}

func pauseFor(cmd *exec.Cmd, d time.Duration) {
	_ = cmd.Process.Signal(syscall.SIGSTOP) // it may have ended
	time.Sleep(d)
	_ = cmd.Process.Signal(syscall.SIGCONT)
}

// underHardships records a command, whose last argument is its seconds, under each of them.
func underHardships(t *testing.T, flags, command []string, check func(t *testing.T, stacks testprog.Folded, stdout string)) {
	for name, endure := range hardships {
		t.Run(name, func(t *testing.T) {
			recorder, folded := (&testprog.Recording{Flags: flags}).Command(t, slices.Concat([]string{"--"}, command, []string{"3"})...)
			var stdout, stderr strings.Builder
			recorder.Stdout, recorder.Stderr = &stdout, &stderr
			if err := recorder.Start(); err != nil {
				t.Fatal(err)
			}
			done := make(chan struct{})
			var err error
			go func() {
				err = recorder.Wait()
				close(done)
			}()
			endure(t, recorder, done)
			<-done
			if err != nil {
				t.Fatalf("%v\n%s", err, &stderr)
			}
			check(t, testprog.ReadFolded(t, folded), stdout.String())
		})
	}
}

func TestJVMClassUnloading(t *testing.T) {
	check := func(t *testing.T, stacks testprog.Folded, _ string) {
		stacks.WantNone(t, "Unload.viaApple;*;Berry.*", "Unload.viaBerry;*;Apple.*", "Apple.*;*;Berry.*", "Berry.*;*;Apple.*")
		stacks.WantSome(t, "Unload.viaApple;Apple.run", "Unload.viaBerry;Berry.run")
	}
	collectors := []string{"-XX:+UseG1GC", "-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseZGC", "-XX:+UseShenandoahGC"}
	eachJVM(t, func(t *testing.T, java []string) {
		for _, collector := range collectors[:scaled(1, len(collectors))] {
			t.Run(collector, func(t *testing.T) {
				command := slices.Concat(java, []string{collector, "Unload"})
				r := testprog.Recording{Enough: func(f testprog.Folded) bool { return f.With("Unload.viaApple").Total() > 500 }}
				stacks := r.Spin(t, command...)
				check(t, stacks, "")
				// A sample that cannot be walked as far as viaApple counts against it too.
				running := stacks.With("Unload.viaApple").Without("Unload.load").Total() + stacks.With("[truncated*").Total()/2
				named := stacks.With("Unload.viaApple;Apple.run").Exact().Without("[unknown*").Total()
				t.Logf("%d of %d samples of Apple are named", named, running)
				if 10*named < 9*running {
					t.Errorf("want 90%%:%v", stacks.With("[*"))
				}
				underHardships(t, nil, command, check)
			})
		}
	})
}

// strippedJVM returns the option that makes java load a copy of its libjvm.so with no symbol table.
func strippedJVM(t *testing.T, java string) string {
	home, copied := filepath.Dir(filepath.Dir(testprog.Beside(t, java, "javac"))), testprog.TempDir(t)
	testprog.Run(t, "", "cp", "-rs", home+"/.", copied)
	library := "/lib/server/libjvm.so"
	if err := os.Remove(copied + library); err != nil {
		t.Fatal(err)
	}
	testprog.Run(t, "", "strip", "-o", copied+library, home+library)
	return "-XXaltjvm=" + filepath.Dir(copied+library)
}

func TestStrippedJVMNamesRightOrWarns(t *testing.T) {
	const warning = "may lend its names"
	eachJVM(t, func(t *testing.T, java []string) {
		java = append(java, strippedJVM(t, java[0]))
		r := testprog.Recording{Enough: func(f testprog.Folded) bool { return f.With("Unload.viaApple;Apple.run").Total() > 100 }}
		stacks := r.Spin(t, slices.Concat(java, []string{"-XX:+UseG1GC", "Unload"})...)
		stacks.WantNone(t, "Unload.viaApple;*;Berry.*", "Unload.viaBerry;*;Apple.*")
		if strings.Contains(r.Stderr, warning) {
			t.Errorf("with G1 it says:\n%s", r.Stderr)
		}
		saved := filepath.Join(t.TempDir(), "a.pb.gz")
		r.Run(t, slices.Concat([]string{"-o", saved, "--"}, java, []string{"-XX:+UseShenandoahGC", "Unload", "1"})...)
		if !strings.Contains(r.Stderr, warning) || !strings.Contains(testprog.Succeed(t, "report", saved).Stderr, warning) {
			t.Errorf("with Shenandoah it says:\n%s", r.Stderr)
		}
	})
}

func TestJVMThreadThatBlockedBeforeTheRecordingIsNamed(t *testing.T) {
	testprog.NeedRoot(t)
	eachJVM(t, func(t *testing.T, java []string) {
		cmd := exec.Command(java[0], append(java[1:], "Idle")...)
		testprog.Await(t, cmd)
		pid := strconv.Itoa(cmd.Process.Pid)
		testprog.WaitFor(t, "it to block", func() bool {
			return testprog.Fold(testprog.Dump(t, pid).Threads...).With("Idle.rest;*;JVM_Sleep*;*;pthread_cond_*").Total() > 0
		})
		r := testprog.Recording{Flags: []string{"-e", "offcpu"}}
		stacks := r.Run(t, "-p", pid, "-d", "300ms")
		if got := stacks.Exact().With("JavaMain;*;Idle.main;Idle.rest;java.lang.Thread.sleep").Total(); got < 285e6 {
			t.Errorf("want 300 ms in Idle.rest:%v", stacks.With("JavaMain"))
		}
	})
}

func TestAnnouncedCodeAtOneAddress(t *testing.T) {
	jit := buildJIT(t)
	for _, mode := range []string{"jitdump", "perfmap", "gdb"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			underHardships(t, nil, []string{jit, mode, "twins"}, func(t *testing.T, stacks testprog.Folded, stdout string) {
				_ = os.Remove("/tmp/perf-" + strings.TrimSpace(stdout) + ".map") // only one mode makes it
				stacks.WantNone(t, "run_a;*;jit_b", "run_b;*;jit_a")
				stacks.WantSome(t, "run_a;*;jit_a", "run_b;*;jit_b")
			})
		})
	}
}

func TestNodeFunctionsAtOneAddress(t *testing.T) {
	eachNode(t, func(t *testing.T, node string) {
		underHardships(t, []string{"--view", "managed"}, []string{node, "--expose-gc", script("twins.js")}, func(t *testing.T, stacks testprog.Folded, _ string) {
			stacks.WantNone(t, "viaApple;*;berry*", "viaBerry;*;apple*", "apple*;*;berry*", "berry*;*;apple*")
			stacks.WantSome(t, "viaApple;appleRun", "viaBerry;berryRun")
		})
	})
}

func TestBlockedCodeHasTheLastNameInItsPerfMap(t *testing.T) {
	const chain = "main;outer;middle;inner;wait_for_ever"
	jit := filepath.Join(testprog.TempDir(t), "jit") // most writers of perf maps have no list for debuggers
	testprog.Run(t, "", "objcopy", "--strip-symbol=__jit_debug_descriptor", buildJIT(t), jit)
	cmd := exec.Command(jit, "perfmap", "wait", "0")
	testprog.Await(t, cmd)
	pid := strconv.Itoa(cmd.Process.Pid)
	path := "/tmp/perf-" + pid + ".map"
	t.Cleanup(func() { os.Remove(path) })
	lines := testprog.ReadFile(t, path)
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(lines, "\n", "_earlier\n")+lines), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{"live": pid, "core": testprog.Gcore(t, pid)} {
		t.Run(name, func(t *testing.T) { testprog.Fold(testprog.Dump(t, target).Threads...).Want(t, 1, chain) })
	}
	t.Run("off-CPU", func(t *testing.T) {
		testprog.NeedRoot(t)
		r := testprog.Recording{Flags: []string{"-e", "offcpu"}}
		r.Run(t, "-p", pid, "-d", "100ms").WantSome(t, chain)
	})
}
