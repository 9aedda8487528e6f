package verify_test

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/verify"
)

// truestack runs the verify command and returns its output, its messages and its status.
func truestack(t *testing.T, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	r := testprog.Try(t, nil, append([]string{"verify"}, args...)...)
	return r.Stdout, r.Stderr, r.Status
}

func symbolAddress(t *testing.T, program, name string) string {
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	return fmt.Sprintf("%#x", symbols[i].Value)
}

func functions(frames []verify.Frame) string {
	var names []string
	for _, frame := range frames {
		names = append(names, frame.Function)
	}
	return strings.Join(names, " ")
}

func TestBrokenTable(t *testing.T) {
	for _, test := range []struct {
		name, flag      string
		wrong, repaired int
	}{
		{"leads to a plausible caller", "-DPLAUSIBLE", 1, 0},
		{"is caught by the call-site check", "-DPLAIN", 0, 1},
		{"describes nothing", "-DEMPTY", 0, 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			program := testprog.Compile(t, "musl-gcc", "-static", test.flag, source("lies.c"))
			out, _, status := truestack(t, "--format", "json", "--", program)
			var report verify.Report
			if err := json.Unmarshal([]byte(out), &report); err != nil {
				t.Fatal(err)
			}
			if len(report.WrongAt) != test.wrong || len(report.RepairedAt) != test.repaired || status != test.wrong ||
				report.Exact != report.Steps-int64(test.wrong) {
				t.Fatalf("status %d with %s", status, out)
			}
			f := slices.Concat(report.WrongAt, report.RepairedAt)[0]
			if f.Address != symbolAddress(t, program, "undescribed") || f.Instruction != "inc %rdi" || !f.TableAtFault {
				t.Errorf("blamed %+v", f)
			}
			if test.wrong > 0 && (!strings.Contains(functions(f.Walked), " bystander main ") || f.Actual[1].Function != "main" || f.Differs != 1) {
				t.Errorf("walked %s, actual %s", functions(f.Walked), functions(f.Actual))
			}
			out, _, status = truestack(t, "--strict", program)
			if status != 1 || !strings.Contains(out, f.Address+"): inc %rdi") {
				t.Errorf("with --strict, status %d with %s", status, out)
			}
		})
	}
}

// A caller that was never seen to call is still checked, by the return to it.
func TestLateStartFindsWrongOlderFrame(t *testing.T) {
	program := testprog.Compile(t, "musl-gcc", "-static", "-DPLAUSIBLE", source("lies.c"))
	report := run(t, options{from: "liar"}, program)
	if report.Wrong != 1 || report.WrongAt[0].Instruction != "inc %rdi" || report.WrongAt[0].Actual[1].Function != "main" ||
		report.Exact != 0 || report.Consistent != report.Steps-1 {
		t.Error(text(report))
	}
}

func TestFramePointerWalkLosesCallers(t *testing.T) {
	program := testprog.Compile(t, "musl-gcc", "-static", "-O0", source("shapes.c"))
	report := run(t, options{framePointer: true, steps: 3000}, program)
	if !slices.ContainsFunc(report.WrongAt, func(f *verify.Finding) bool {
		return f.Function == "leaf" && f.Instruction == "push %rbp" && !f.TableAtFault
	}) {
		t.Error(text(report))
	}
}

// Just before it jumps, longjmp rightly describes where it is going.
func TestRunThatEndsInAJumpRaisesNoFalseAlarm(t *testing.T) {
	const source = `#include <setjmp.h>
		jmp_buf back;
		void leave(void) { longjmp(back, 1); }
		void enter(void) { if (!setjmp(back)) leave(); }
		int main(void) { enter(); }`
	program := testprog.Compile(t, "gcc", "-static", testprog.WriteFile(t, "jump.c", source))
	whole := run(t, options{from: "enter"}, program).Steps
	for steps := int64(1); steps < min(whole, 150); steps++ {
		if report := run(t, options{from: "enter", steps: steps}, program); report.Wrong > 0 || report.Steps != steps {
			t.Fatalf("after %d steps:\n%s", steps, text(report))
		}
	}
}

func TestWrongStackAtTheLastStepsDoesNotWaitForTheProgram(t *testing.T) {
	const source = `#include <unistd.h>
		void leaf(void) {}
		void enter(void) { for (int i = 0; i < 10; i++) leaf(); }
		int main(void) { enter(); sleep(5); _exit(7); }`
	program := testprog.Compile(t, "gcc", "-static", testprog.WriteFile(t, "blocks.c", source))
	// Run fails the test if the program gets as far as its exit.
	if report := run(t, options{from: "enter", steps: 20, framePointer: true}, program); report.Wrong == 0 {
		t.Error(text(report))
	}
}

func TestFibersRaiseNoFalseAlarm(t *testing.T) {
	report := run(t, options{}, testprog.Compile(t, "gcc", "-O2", "-static", source("fibers.c")))
	if report.Wrong > 0 || report.Consistent == 0 || report.Flagged+report.Unjudged > 100 {
		t.Error(text(report))
	}
}

func TestInterpreterThatIsJoinedLateIsReadToItsRoot(t *testing.T) {
	report := run(t, options{from: "pthread_create", steps: 2000}, testprog.Need(t, "/usr/bin/python3"), "-I", "-S", "-c", "import _thread; _thread.start_new_thread(int, ())")
	if report.Exact+report.Consistent != report.Steps {
		t.Error(text(report))
	}
}

func buildGo(t *testing.T, flags ...string) string {
	program := filepath.Join(t.TempDir(), "prog")
	testprog.Run(t, "", "go", slices.Concat([]string{"build", "-o", program}, flags, []string{source("goroutines/main.go")})...)
	return program
}

var linkedWithC = []string{"-buildmode=pie", "-ldflags=-linkmode=external"}

func TestGoIsJudgedAtEveryInstruction(t *testing.T) {
	pure := buildGo(t)
	// Only the instructions of gogo that belong to neither goroutine are flagged.
	const goal = 0.995
	steps := int64(testprog.Scaled(35_000, 50_000))
	for _, test := range []struct {
		name, program string
		options
		threads int
		// late says that some goroutines are older than the start, and so are consistent at best.
		late bool
	}{
		{"as it starts goroutines and threads", pure, options{from: "runtime.gogo", steps: steps}, 2, false},
		{"on threads that C starts", buildGo(t, linkedWithC...), options{from: "runtime.gogo", steps: steps}, 2, false},
		{"as C starts it", buildGo(t, "-ldflags=-linkmode=external -extldflags=-static"), options{steps: steps}, 1, false},
		{"as stacks grow and panics unwind", pure, options{from: "main.work", steps: steps}, 2, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			// A signal that lands in gogo has its whole handler flagged, so with them the share is luck.
			test.env = []string{"GODEBUG=asyncpreemptoff=1"}
			report := run(t, test.options, test.program)
			t.Logf("%+v", report.Counts)
			right := report.Exact
			if test.late {
				right += report.Consistent
			}
			if report.Wrong+report.Unjudged > 0 || report.Threads < test.threads || float64(right) < goal*float64(report.Steps) {
				t.Error(text(report))
			}
		})
	}
	t.Run("as signals preempt it", func(t *testing.T) {
		report := run(t, options{from: "runtime.execute", steps: 30_000}, pure)
		if report.Wrong+report.Unjudged > 0 {
			t.Error(text(report))
		}
	})
	t.Run("and a walk that misses a switch of stacks is wrong", func(t *testing.T) {
		report := run(t, options{from: "runtime.execute", steps: 20_000, framePointer: true}, pure)
		if report.Wrong == 0 || report.Unjudged > 0 {
			t.Error(text(report))
		}
	})
}

func TestStrictFailsOnWhatWasNotJudged(t *testing.T) {
	program := testprog.Compile(t, "musl-gcc", "-static", source("rewrite.c"))
	out, _, status := truestack(t, "--format", "json", program)
	var report verify.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatal(err)
	}
	if status != 0 || report.Unjudged == 0 || report.TableFaults > 0 {
		t.Fatalf("status %d with %s", status, out)
	}
	out, _, status = truestack(t, "--strict", program)
	if status != 1 || !strings.Contains(out, "skip_next") {
		t.Errorf("with --strict, status %d with %s", status, out)
	}
}

func TestAfterJoinsEveryThread(t *testing.T) {
	program := testprog.Compile(t, "gcc", "-O2", "-static", "-pthread", source("spinners.c"))
	report := run(t, options{after: 500 * time.Millisecond, steps: 10_000}, program)
	if report.Steps != 10_000 || report.Threads != 2 || report.Exact+report.Consistent != report.Steps {
		t.Error(text(report))
	}
}

func TestFollowsExecAndFindsSymbolsInLibraries(t *testing.T) {
	report := run(t, options{from: "qsort", steps: 500}, "/bin/sh", "-c", "exec "+testprog.Compile(t, "gcc", "-pthread", source("shapes.c")))
	if report.Consistent != 500 {
		t.Error(text(report))
	}
}

func TestMessages(t *testing.T) {
	program := testprog.Compile(t, "musl-gcc", "-static", source("lies.c"))
	for _, test := range []struct {
		args   []string
		status int
		want   string
	}{
		{nil, 2, "name a command"},
		{[]string{"--format", "xml", program}, 2, "use text or json"},
		{[]string{"--unwinder", "dwarf", program}, 2, "use truestack or frame-pointer"},
		{[]string{"--", "/no/such/program"}, 1, "cannot run /no/such/program: no such file"},
		{[]string{"--from", "absent", program}, 1, "has a function absent"},
		{[]string{"--from", "bystander", program}, 1, "never called bystander"},
		{[]string{"--after", "1m", program}, 1, "before it was time to start"},
		{[]string{"--from", "kill", "--", "/bin/sh", "-c", "kill -SEGV $$"}, 0, "was ended by a signal"},
	} {
		if _, messages, status := truestack(t, test.args...); status != test.status || !strings.Contains(messages, test.want) {
			t.Errorf("%v: status %d with %q, want %d with %q", test.args, status, messages, test.status, test.want)
		}
	}
}
