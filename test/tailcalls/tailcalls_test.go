// Package tailcalls_test holds recovered frames to known chains, to gdb's, and to the jumps that ran.
package tailcalls_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

var shapes = testprog.Testdata("tailcalls", "shapes.c")

func blocked(t *testing.T, program string, count int, args ...string) (threads []testprog.DumpedThread) {
	cmd := exec.Command(program)
	testprog.Await(t, cmd)
	testprog.WaitFor(t, "all to block", func() bool {
		threads = testprog.Dump(t, append(args, strconv.Itoa(cmd.Process.Pid))...).Threads
		return len(threads) == count && !slices.ContainsFunc(threads, func(th testprog.DumpedThread) bool { return th.State != "sleeping" })
	})
	return threads
}

// spell puts a tail call in brackets, and a question mark where some are lost.
func spell(threads []testprog.DumpedThread) testprog.Folded {
	stacks := testprog.Folded{}
	for _, thread := range threads {
		var names []string
		for _, f := range slices.Backward(thread.Frames) {
			name, _, _ := strings.Cut(f.Function, "(")
			if f.TailCall {
				name = "(" + name + ")"
			}
			names = append(names, name)
			if f.LostTailCalls {
				names = append(names, "?")
			}
		}
		stacks[strings.Join(names, ";")]++
	}
	return stacks
}

func TestOnlyWhatIsProvenIsShown(t *testing.T) {
	for _, build := range []string{"gcc", "gcc -gdwarf-4 -fno-plt", "g++ -fPIC -static", "clang-19"} {
		t.Run(build, func(t *testing.T) {
			words := strings.Fields(build)
			program := testprog.Compile(t, words[0], slices.Concat([]string{"-O2", "-g", "-pthread", shapes}, words[1:])...)
			stacks := spell(blocked(t, program, 8))
			for _, chain := range []string{
				"only;(only_first);(only_second);rest", "forked;(fork_first);?;(fork_last);rest", "pointed;?;rest",
				"switched;(switching);(switch_last);rest", "moved;(split);(split_last);rest", "circular;?;(even);rest", "library;(into_library);sleep",
			} {
				stacks.Want(t, 1, chain)
			}
		})
	}
}

func TestHiddenWaysInventNoFrame(t *testing.T) {
	source := testprog.Testdata("tailcalls", "hidden.c")
	build := func(flags ...string) string {
		return testprog.Compile(t, "gcc", append([]string{"-O2", "-g", source}, flags...)...)
	}
	library := build("-DLIBRARY", "-shared", "-fPIC")
	interposer := build("-DINTERPOSER", "-shared", "-fPIC")
	for name, program := range map[string]string{
		"retpoline":  build("-mindirect-branch=thunk"),
		"inline":     build("-mindirect-branch=thunk-inline"),
		"ifunc":      build("-DIFUNC"),
		"interposed": build("-DUSER", "-Wl,--no-as-needed", interposer, library),
	} {
		t.Run(name, func(t *testing.T) { spell(blocked(t, program, 1)).Want(t, 1, "main;?;rest") })
	}
}

func TestRust(t *testing.T) {
	program := testprog.Compile(t, "rustc", "-O", "-g", testprog.Testdata("tailcalls", "layers.rs"))
	spell(blocked(t, program, 1)).Want(t, 1, "layers::main;(layers::first);(layers::second);layers::rest")
}

func TestNoneWithoutDWARFOrNames(t *testing.T) {
	spell(blocked(t, testprog.Compile(t, "gcc", "-O2", "-pthread", shapes), 8)).Want(t, 1, "only;rest")
	for folded := range spell(blocked(t, testprog.Compile(t, "gcc", "-O2", "-g", "-pthread", shapes), 8, "--no-symbols")) {
		if strings.ContainsAny(folded, "(?") {
			t.Error(folded)
		}
	}
}

func TestRecordedAndSaved(t *testing.T) {
	dir := t.TempDir()
	saved := []string{filepath.Join(dir, "a.pb.gz"), filepath.Join(dir, "a.jsonl")}
	r := testprog.Recording{Flags: []string{"-o", saved[0], "-o", saved[1]}}
	stacks := r.Spin(t, testprog.Compile(t, "gcc", "-O2", "-g", "-pthread", shapes))
	stacks.With("only;*;rest").WantShare(t, "main;only;only_first;only_second;rest", 1)
	stacks.With("forked;*;rest").WantShare(t, "main;forked;fork_first;fork_last;rest", 1)
	for _, file := range saved {
		var samples []testprog.DumpedThread
		for line := range strings.Lines(testprog.Succeed(t, "report", file, "--format", "jsonl", "--by", "ustack").Stdout) {
			var sample testprog.DumpedThread
			if err := json.Unmarshal([]byte(line), &sample); err != nil {
				t.Fatal(err)
			}
			samples = append(samples, sample)
		}
		spell(samples).With("forked;*;rest").WantShare(t, "forked;(fork_first);?;(fork_last);rest", 1)
	}
}

func TestVerifyJudgesThem(t *testing.T) {
	type verdicts struct {
		Wrong     int
		TailCalls struct{ Recovered, Wrong int } `json:"tail_calls"`
	}
	verify := func(program string, args ...string) (v verdicts) {
		result := testprog.Try(t, nil, append([]string{"verify", "--format", "json", "--from", "main", "--", program}, args...)...)
		if err := json.Unmarshal([]byte(result.Stdout), &v); err != nil {
			t.Fatal(err, result.Stderr)
		}
		return v
	}
	if v := verify(testprog.Compile(t, "gcc", "-O2", "-g", "-pthread", shapes), "0"); v.Wrong != 0 || v.TailCalls.Recovered < 200 {
		t.Errorf("%+v", v)
	}
	// Here the function leaves by a return to an address that it has pushed, and never takes its jump.
	const misleading = `
__attribute__((noipa, used)) int rest(int x) { return x + 1; }
__attribute__((noipa, naked)) int sly(int x) { __asm__("lea rest(%rip), %rax; push %rax; .cfi_adjust_cfa_offset 8; ret; .cfi_adjust_cfa_offset -8; jmp rest"); }
int main(void) { return sly(1) - 2; }`
	if v := verify(testprog.Compile(t, "gcc", "-O2", "-g", testprog.WriteFile(t, "sly.c", misleading))); v.Wrong == 0 || v.TailCalls.Wrong == 0 {
		t.Errorf("a jump that was not taken passes: %+v", v)
	}
}

func TestAtLeastWhatGDBRecovers(t *testing.T) {
	builds := [][]string{{"gcc", shapes, "0"}}
	steps := 1500
	if *testprog.Full {
		corpus := func(name string) string { return testprog.Testdata("verify", name) }
		builds = append(builds, []string{"clang-19", shapes, "0"}, []string{"gcc", corpus("shapes.c"), "24"}, []string{"clang-19", corpus("shapes.c"), "24"},
			[]string{"g++", corpus("exceptions.cc"), "24"}, []string{"clang++-19", corpus("exceptions.cc"), "24"})
		steps = 12_000
	}
	compared := 0
	for _, build := range builds {
		// Of a cycle of tail calls gdb shows one turn, also where none was made.
		program, dir := testprog.Compile(t, build[0], "-O2", "-g", "-pthread", "-DNO_CYCLE", build[1]), t.TempDir()
		gdb := exec.Command(testprog.Need(t, "gdb"), "-nx", "-batch", "-x", testprog.Testdata("tailcalls", "cores.py"), "--args", program, build[2])
		gdb.Dir, gdb.Env = dir, append(gdb.Environ(), "STEPS="+strconv.Itoa(steps))
		for _, found := range regexp.MustCompile(`(?m)^saved (\S+) (.*)$`).FindAllStringSubmatch(testprog.Output(t, gdb), -1) {
			var ours []string
			frames := testprog.Dump(t, filepath.Join(dir, found[1])).Threads[0].Frames
			for _, f := range frames {
				if f.TailCall {
					ours = append(ours, strconv.Itoa(f.Line))
				}
			}
			for line := range strings.FieldsSeq(found[2]) {
				compared++
				if !slices.Contains(ours, line) {
					t.Errorf("%v: gdb has a tail call at line %s, and we have %v in %v", build, line, ours, spell([]testprog.DumpedThread{{Frames: frames}}))
				}
			}
		}
	}
	t.Logf("gdb has %d", compared)
	if compared < 5 {
		t.Error("that is too few to compare")
	}
}
