package runtimes_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func anyNode(t *testing.T, test func(t *testing.T, node string)) {
	testprog.Each(t, "TRUESTACK_TEST_NODE", "node", test)
}

// blockedIn returns what a program has printed, and its thread that holds a function, once that sleeps.
func blockedIn(t *testing.T, cmd *exec.Cmd, view, function string) (printed string, thread testprog.DumpedThread) {
	printed = testprog.Await(t, cmd)
	testprog.WaitFor(t, "it to block in "+function, func() bool {
		thread = testprog.Dump(t, "--view", view, strconv.Itoa(cmd.Process.Pid)).Threads[0]
		return thread.State == "sleeping" && testprog.Fold(thread).With(function).Total() == 1
	})
	return printed, thread
}

func TestWasmHasNamesAndLines(t *testing.T) {
	script, described, stripped := testprog.Testdata("node", "wasm.js"), testprog.Wasm(t, "-g"), testprog.Wasm(t, "-Wl,--strip-all")
	anyNode(t, func(t *testing.T, node string) {
		for _, tier := range []string{"--liftoff-only", "--no-liftoff --no-experimental-wasm-inlining"} {
			if node != testprog.Need(t, "node") && !strings.Contains(testprog.Run(t, "", node, "--v8-options"), "--experimental-wasm-inlining ") {
				tier = strings.Replace(tier, "experimental-", "", 1)
			}
			t.Run(tier, func(t *testing.T) {
				command := slices.Concat([]string{node}, strings.Fields(tier), []string{script})
				r := testprog.Recording{Flags: []string{"-F", "3999"}, Enough: func(f testprog.Folded) bool { return f.With("drive").Total() > 4000 }}
				r.Spin(t, append(command, described)...).With("drive").WantShare(t, "drive;*;churn;stir", 0.99)
			})
		}
		_, thread := blockedIn(t, exec.Command(node, script, described, "block"), "managed", "report")
		var places []string
		for _, f := range thread.Frames {
			if strings.HasSuffix(f.File, "kernel.c") {
				places = append(places, fmt.Sprint(f.Function, ":", f.Line))
			}
		}
		if !slices.Equal(places, []string{"stir:12", "churn:18"}) {
			t.Errorf("it is at %v in %v", places, thread.Frames)
		}
		_, thread = blockedIn(t, exec.Command(node, script, stripped, "block"), "managed", "report")
		testprog.Fold(thread).Want(t, 1, "drive;wasm-function[1];wasm-function[2];report")
	})
}

func TestWasmModuleThatIsFreedLendsNoName(t *testing.T) {
	apple, berry := testprog.Wasm(t, "-DLEAF=apple"), testprog.Wasm(t, "-DLEAF=berry")
	anyNode(t, func(t *testing.T, node string) {
		r := testprog.Recording{Flags: []string{"-F", "3999"}}
		r.Enough = func(f testprog.Folded) bool { return min(f.With("apple").Total(), f.With("berry").Total()) > 300 }
		stacks := r.Spin(t, node, "--expose-gc", testprog.Testdata("node", "wasm.js"), apple, berry)
		for _, run := range []string{"viaApple;*;berry", "viaBerry;*;apple"} {
			if found := stacks.With(run); found.Total() > 0 {
				t.Errorf("these cannot happen:%v", found)
			}
		}
	})
}

func TestNodeAwaitersStandAboveTheirTask(t *testing.T) {
	chains := map[string]string{
		"appleLeaf":  "^;apple;[async];Promise.any;[async];appleGroup;[async];Promise.all;[async];appleMiddle;[async];appleItems;[async];appleLeaf;burn",
		"berryLeaf":  "^;berry;[async];berryLeaf;burn",
		"sharedLeaf": "^;[truncated: unknown];sharedLeaf;burn",
	}
	testprog.NeedRoot(t)
	anyNode(t, func(t *testing.T, node string) {
		saved := filepath.Join(t.TempDir(), "a.pb.gz")
		r := testprog.Recording{Flags: []string{"-F", "3999", "-o", saved}, Enough: func(f testprog.Folded) bool { return f.With("burn").Total() > scaled(2500, 25_000) }}
		machine := r.Spin(t, node, testprog.Testdata("node", "awaiting.js"))
		if found := machine.With("[async]"); found.Total() > 0 {
			t.Errorf("the default view has awaiters:%v", found)
		}
		stacks, _ := testprog.Report(t, saved, "--view", "async")
		if said := testprog.Succeed(t, "report", saved, "--view", "async"); !strings.Contains(said.Stdout+said.Stderr, "what awaits its task is not known") {
			t.Errorf("the summary gives another cause:\n%s%s", said.Stdout, said.Stderr)
		}
		for leaf, chain := range chains {
			all := stacks.With(leaf + ";burn")
			if whole := all.With(chain); all.Share(whole) < 0.99 {
				t.Errorf("want %s:%v", chain, all.Without(chain))
			}
		}
		for _, run := range []string{"apple*;*;berry*", "berry*;*;apple*", "[async];sharedLeaf", "apple*;*;sharedLeaf"} {
			if found := stacks.With(run); found.Total() > 0 {
				t.Errorf("these cannot happen:%v", found)
			}
		}
	})
}

// traceFrames returns the frames of a trace of Node's that lie in some files, as "[async ]function file:line".
func traceFrames(trace string, files *regexp.Regexp) (frames []string) {
	for _, m := range regexp.MustCompile(`(?m)^ +at (async )?(?:\w+\.)??(Promise\.\w+|\w+)?(?: \[as \w+\])? ?\(?(index \d+|[^ ()]+:\d+)(?::\d+)?\)?$`).FindAllStringSubmatch(trace, -1) {
		if strings.HasPrefix(m[2], "Promise.") {
			frames = append(frames, m[1]+m[2]+" :0")
		} else if place := regexp.MustCompile(`^(.*?:\d+)`).FindString(m[3]); files.MatchString(place) && m[2] != "" {
			frames = append(frames, m[1]+m[2]+" "+place)
		}
	}
	return frames
}

// dumpedFrames is the same for our own, without those above the function that took the trace.
func dumpedFrames(thread testprog.DumpedThread, files *regexp.Regexp, innermost string) (frames []string) {
	first := slices.IndexFunc(thread.Frames, func(f testprog.DumpedFrame) bool { return f.Function == innermost })
	for _, f := range thread.Frames[first:] {
		if (files.MatchString(f.File) || strings.HasPrefix(f.Function, "Promise.")) && f.Function != "(anonymous)" {
			frames = append(frames, fmt.Sprintf("%s%s %s:%d", map[bool]string{true: "async "}[f.Async], f.Function, f.File, f.Line))
		}
	}
	return frames
}

// wantSameCallers leaves out the innermost line, since the trace was taken just before the wait.
func wantSameCallers(t *testing.T, got, want []string, count int) {
	t.Helper()
	if len(want) != count || len(got) != count || !slices.Equal(got[1:], want[1:]) {
		t.Errorf("want %d frames; got\n%s\nand Node has\n%s", count, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestNodeAsyncDumpEqualsItsOwnTrace(t *testing.T) {
	files := regexp.MustCompile(`awaiting\.js`)
	anyNode(t, func(t *testing.T, node string) {
		trace, thread := blockedIn(t, exec.Command(node, testprog.Testdata("node", "awaiting.js"), "block"), "async", "wait")
		wantSameCallers(t, dumpedFrames(thread, files, "burn"), traceFrames(trace, files), 8)
		if thread.End != "complete" {
			t.Errorf("it ends as %s", thread.End)
		}
	})
}

func TestNodeSourceMaps(t *testing.T) {
	files := regexp.MustCompile(`mapped\.ts|made-up\.js`)
	dir := filepath.Join(t.TempDir(), "größe")
	tsc := filepath.Join(testprog.Tool(t, "typescript/node_modules/typescript"), "bin", "tsc")
	scripts := map[string]string{}
	for _, flag := range []string{"--sourceMap", "--inlineSourceMap"} {
		testprog.Run(t, "", "node", tsc, flag, "--noCheck", "--lib", "es5", "--target", "es2020", "--outDir", dir+flag, testprog.Testdata("node", "mapped.ts"))
		scripts[flag] = filepath.Join(dir+flag, "mapped.js")
	}
	anyNode(t, func(t *testing.T, node string) {
		for _, script := range scripts {
			trace, _ := blockedIn(t, exec.Command(node, "--enable-source-maps", script), "managed", "rest")
			_, thread := blockedIn(t, exec.Command(node, script), "managed", "rest")
			wantSameCallers(t, dumpedFrames(thread, files, "rest"), traceFrames(trace, files), 5)
			if !slices.ContainsFunc(thread.Frames, func(f testprog.DumpedFrame) bool {
				return f.Function == "paint" && f.Line == 15 && f.Generated != nil && f.Generated.File == script && f.Generated.Line != f.Line
			}) {
				t.Errorf("the generated position is lost: %+v", thread.Frames)
			}
		}
	})
	t.Run("of a script that has changed", func(t *testing.T) {
		script := scripts["--sourceMap"]
		cmd := exec.Command(testprog.Need(t, "node"), script)
		testprog.Await(t, cmd)
		if err := os.WriteFile(script, []byte("\n"+testprog.ReadFile(t, script)), 0o644); err != nil {
			t.Fatal(err)
		}
		result := testprog.Succeed(t, "dump", strconv.Itoa(cmd.Process.Pid))
		if strings.Contains(result.Stdout, "mapped.ts") || !strings.Contains(result.Stderr, "has changed since it was loaded") {
			t.Errorf("want the generated lines, and why:\n%s%s", result.Stderr, result.Stdout)
		}
	})
}

func TestNodeSourceMapGivesNames(t *testing.T) {
	// The map names the "a" of "function a", and the "b" that it calls.
	const script = `function a(){b()}const b=()=>{require("fs").writeSync(1,new Error().stack&&"ready\n");Atomics.wait(new Int32Array(new SharedArrayBuffer(4)),0,0)};a()
//# sourceMappingURL=data:application/json,%7B%22version%22:3,%22sources%22:[%22long.ts%22],%22names%22:[%22outer%22,%22inner%22],%22mappings%22:%22AAAA,SAASA,CAAC,GACRC,IAEF,MAAMA,CAAC%22%7D`
	_, thread := blockedIn(t, exec.Command(testprog.Need(t, "node"), testprog.WriteFile(t, "short.js", script)), "managed", "inner")
	testprog.Fold(thread).Want(t, 1, "outer;inner")
}

func TestNodeColumnsEqualItsOwn(t *testing.T) {
	// Calls follow each other with no bytecode between them, and each line has several.
	const script = `const idle = () => idle, cell = new Int32Array(new SharedArrayBuffer(4));
function rest() { require("fs").writeSync(1, new Error().stack + "\nready\n"); Atomics.wait(cell, 0, 0); }
function inner() { rest()
()(); }
function outer() { idle(); inner(); idle(); }
function first() { outer()(); }
Promise.resolve().then(first);`
	file := testprog.WriteFile(t, "columns.js", script)
	anyNode(t, func(t *testing.T, node string) {
		trace, thread := blockedIn(t, exec.Command(node, file), "async", "rest")
		for _, function := range []string{"inner", "outer", "first"} {
			i := slices.IndexFunc(thread.Frames, func(f testprog.DumpedFrame) bool { return f.Function == function })
			if i < 0 || !strings.Contains(trace, fmt.Sprintf("at %s (%s:%d:%d)", function, file, thread.Frames[i].Line, thread.Frames[i].Column)) {
				t.Errorf("%s differs: %+v\n%s", function, thread.Frames, trace)
			}
		}
		if thread.End != "unknown" {
			t.Errorf("a callback of then, whose awaiters are not read, ends as %s", thread.End)
		}
	})
}
