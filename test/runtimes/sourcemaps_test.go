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

func TestNodeSourceMaps(t *testing.T) {
	files := regexp.MustCompile(`mapped\.ts|made-up\.js`)
	dir := filepath.Join(t.TempDir(), "größe")
	tsc := filepath.Join(testprog.Tool(t, "typescript/node_modules/typescript"), "bin", "tsc")
	scripts := map[string]string{}
	for _, flag := range []string{"--sourceMap", "--inlineSourceMap"} {
		testprog.Run(t, "", "node", tsc, flag, "--noCheck", "--lib", "es5", "--target", "es2020", "--outDir", dir+flag, testprog.Testdata("node", "mapped.ts"))
		scripts[flag] = filepath.Join(dir+flag, "mapped.js")
	}
	eachNode(t, func(t *testing.T, node string) {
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
	eachNode(t, func(t *testing.T, node string) {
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
