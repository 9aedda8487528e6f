package dump_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// crash runs a command that dumps a core, and returns that and what the command printed.
func crash(t *testing.T, command ...string) (core, output string) {
	t.Helper()
	if pattern := testprog.ReadFile(t, "/proc/sys/kernel/core_pattern"); strings.ContainsAny(pattern, "|/@") && !strings.Contains(command[0], "qemu") {
		t.Skipf("this kernel sends its core files to %s", pattern)
	}
	cmd := exec.Command("sh", append([]string{"-c", `ulimit -c unlimited && exec "$@"`, "sh"}, command...)...)
	cmd.Dir = t.TempDir()
	out, _ := cmd.CombinedOutput()
	cores, _ := filepath.Glob(cmd.Dir + "/*core*")
	if len(cores) == 0 {
		t.Fatalf("%v left no core:\n%s", command, out)
	}
	return slices.Max(cores), string(out) // QEMU's guest comes after QEMU itself
}

const crasher = "start_thread;crasher;"

func TestCrashes(t *testing.T) {
	prog := compile(t, "gcc", "crash.c")
	for mode, want := range map[string]string{
		"fault":   inThread + "crasher;fault;store;$",
		"null":    inThread + "crasher;call_null;;$",
		"vdso":    crasher + "in_vdso;*",
		"handled": crasher + "handled;fault;store;*;handler;abort",
	} {
		t.Run(mode, func(t *testing.T) {
			core, _ := crash(t, prog, mode)
			d := testprog.Dump(t, core)
			testprog.Fold(d.Threads[0]).Want(t, 1, want)
			testprog.Fold(d.Threads...).Want(t, 3, "^")
			if !strings.HasPrefix(d.Threads[0].Signal, "SIG") {
				t.Errorf("the first thread has the signal %q", d.Threads[0].Signal)
			}
		})
	}
	t.Run("overflow", func(t *testing.T) {
		core, _ := crash(t, prog, "overflow")
		if d := testprog.Dump(t, core); d.Threads[0].Depth < 100_000 || d.Threads[0].End != "complete" {
			t.Errorf("got %d frames, %s", d.Threads[0].Depth, d.Threads[0].End)
		}
		if text := testprog.Succeed(t, "dump", core).Stdout; strings.Count(text, "\n") > 50 || !strings.Contains(text, "more times") {
			t.Errorf("the recursion is not folded:\n%.2000s", text)
		}
	})
	t.Run("smash", func(t *testing.T) {
		core, _ := crash(t, prog, "smash")
		if got := testprog.Fold(testprog.Dump(t, core).Threads[0]); got["[truncated: bad-address];smashed;scribble;fault;store"] != 1 {
			t.Errorf("got%v", got)
		}
	})
}

func TestFormsOfACore(t *testing.T) {
	prog := compile(t, "gcc", "crash.c")
	core, _ := crash(t, prog, "fault")
	const want = inThread + "crasher;fault;store;$"
	check := func(args ...string) {
		t.Helper()
		testprog.Fold(testprog.Dump(t, args...).Threads[0]).Want(t, 1, want)
	}
	gcore := filepath.Join(t.TempDir(), "gcore")
	testprog.Run(t, "", "gdb", "-nx", "-batch", "-ex", "run", "-ex", "gcore "+gcore, "--args", prog, "fault")
	check(gcore)

	cut := testprog.Dump(t, testprog.WriteFile(t, "cut", testprog.ReadFile(t, core)[:100_000]))
	if got := testprog.Fold(cut.Threads[0]); got["[truncated: memory-missing];fault;store"] != 1 || !strings.Contains(strings.Join(cut.Notes, ""), "cut short") {
		t.Errorf("a cut core gives%v\n%v", got, cut.Notes)
	}

	sysroot := t.TempDir()
	testprog.Run(t, "", "cp", "--parents", "-L", prog, "/usr/lib/x86_64-linux-gnu/libc.so.6", sysroot)
	if err := os.Rename(compile(t, "gcc", "crash.c", "-Dfault=wrong_fault"), prog); err != nil {
		t.Fatal(err)
	}
	if r := testprog.Try(t, nil, "dump", core); strings.Contains(r.Stdout, "wrong_") || !strings.Contains(r.Stdout+r.Stderr, "build") {
		t.Errorf("another build is not refused:\n%s%s", r.Stdout, r.Stderr)
	}
	check(core, "--elf", sysroot+prog)
	testprog.Fold(testprog.Dump(t, core, "--sysroot", sysroot).Threads[0]).Want(t, 1, "crasher;fault;store;$")
}

func TestCompressedCores(t *testing.T) {
	core, _ := crash(t, compile(t, "gcc", "crash.c"), "fault")
	for name, command := range map[string]string{
		"zstd": "zstd", "gzip": "gzip -1", "xz": "xz -0", "lz4": "lz4",
		"lz4 with linked blocks, as systemd writes it": "lz4 -BD -B5 --no-frame-crc",
	} {
		t.Run(name, func(t *testing.T) {
			words := strings.Fields(command)
			compress := func(path string) string { return testprog.Run(t, "", words[0], append(words[1:], "-c", path)...) }
			packed := compress(core)
			testprog.Fold(testprog.Dump(t, testprog.WriteFile(t, "whole", packed)).Threads[0]).Want(t, 1, inThread+"crasher;fault;store;$")
			if cut := testprog.Dump(t, testprog.WriteFile(t, "cut", packed[:len(packed)/2])); !strings.Contains(strings.Join(cut.Notes, ""), "cut short") {
				t.Errorf("half of it has the notes %q", cut.Notes)
			}
			testprog.Refuse(t, words[0]+" compression is damaged", "dump", testprog.WriteFile(t, "damaged", packed[:10]+strings.Repeat("\xff", 1000)))
			testprog.Refuse(t, "not a core file", "dump", testprog.WriteFile(t, "text", compress(testprog.Testdata("dump", "crash.c"))))
		})
	}
}

func TestCoreWithTwoFilesOfOneName(t *testing.T) {
	debugDir := t.TempDir()
	plugin := func(name, buildID string) string {
		path := compile(t, "gcc", "twins.c", "-shared", "-fPIC", "-DPLUGIN="+name, "-Wl,--build-id=0x"+buildID)
		testprog.Run(t, "", "install", "-D", path, filepath.Join(debugDir, ".build-id", buildID[:2], buildID[2:]+".debug"))
		return path
	}
	core, _ := crash(t, compile(t, "gcc", "twins.c"), plugin("outer_twin", "0a0a0a0a"), plugin("inner_twin", "0b0b0b0b"))
	testprog.Fold(testprog.Dump(t, core, "--debug-dir", debugDir).Threads[0]).Want(t, 1, "main;enter;outer_twin;enter;inner_twin;abort")
}

// QEMU's cores have no NT_FILE note.
func TestCoresOfOtherCPUs(t *testing.T) {
	for cpu, emulator := range map[string]string{"i686": "env", "aarch64": "qemu-aarch64"} {
		prog := compile(t, cpu+"-linux-gnu-gcc", "crash.c", "-static")
		for mode, want := range map[string]string{"fault": "fault;store;$", "handled": "handled;fault;store;*;handler;abort"} {
			t.Run(cpu+"/"+mode, func(t *testing.T) {
				core, _ := crash(t, testprog.Need(t, emulator), prog, mode)
				testprog.Fold(testprog.Dump(t, core, "--elf", prog).Threads...).Want(t, 1, crasher+want)
			})
		}
	}
}

// QEMU dumps no core of RISC-V. GDB takes one from it, which has only a part of one thread's stack.
func TestRISCVCore(t *testing.T) {
	dir, prog := testprog.TempDir(t), compile(t, "riscv64-linux-gnu-gcc", "crash.c", "-static")
	testprog.Start(t, exec.Command(testprog.Need(t, "qemu-riscv64"), "-g", dir+"/stub", prog, "fault"))
	testprog.WaitFor(t, "QEMU", func() bool { _, err := os.Stat(dir + "/stub"); return err == nil })
	testprog.Run(t, dir, "gdb-multiarch", "-nx", "-batch", prog, "-ex", "target remote stub", "-ex", "continue", "-ex", "gcore core", "-ex", "kill")
	if got := testprog.Fold(testprog.Dump(t, dir+"/core", "--elf", prog).Threads[0]); got.With("crasher;fault;store;$").Without("[guessed]").Total() != 1 {
		t.Errorf("got%v", got)
	}
}
