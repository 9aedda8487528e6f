package interpreters_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const turning = "<module>;main;turn"

// wantTurning takes a recording of chains.py.
func wantTurning(t *testing.T, stacks testprog.Folded) {
	t.Helper()
	stacks.Exact().WantSome(t, turning+";generators;items;inner_items")
	stacks.With("turn").WantShare(t, "^;*;<module>;*;turn", 0.98)
}

var isTurning = testprog.HoldsAll(300, turning)

func TestPythonHoweverItIsStarted(t *testing.T) {
	python, script := testprog.Need(t, debianPython), pythonFile("chains.py")
	t.Run("by a script", func(t *testing.T) {
		r := testprog.WithBPF(t)
		r.Enough = isTurning
		wantTurning(t, r.Spin(t, "sh", "-c", `"$0" "$1" "$2"; true`, python, script))
	})
	t.Run("long before", func(t *testing.T) {
		cmd := exec.Command(python, script, "300")
		testprog.Await(t, cmd)
		testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) { r.Attach(t, cmd.Process.Pid).WantShare(t, turning, 0.97) })
	})
	t.Run("in a container", func(t *testing.T) {
		r := testprog.WithBPF(t)
		r.Enough = isTurning
		const inside = `mount -t tmpfs none /mnt; cp "$0" /mnt/python; exec /mnt/python "$1" "$2"`
		wantTurning(t, r.Spin(t, "unshare", "--mount", "--pid", "--fork", "sh", "-c", inside, python, script))
	})
	t.Run("without root", func(t *testing.T) {
		readable := filepath.Join(testprog.TempDir(t), "chains.py")
		must(t, os.WriteFile(readable, []byte(testprog.ReadFile(t, script)), 0o644))
		r := testprog.Recording{Unprivileged: true, Enough: isTurning}
		wantTurning(t, r.Spin(t, python, readable))
		if strings.Count(r.Stderr, "runs an interpreter") != 1 {
			t.Errorf("want one line on the capture:\n%s", r.Stderr)
		}
	})
}

func TestPythonChildrenOfAFork(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) {
			r.Enough = testprog.HoldsAll(100, "child_work", "grandchild_work")
			stacks := r.Spin(t, python, pythonFile("forks.py"))
			stacks.With("grandchild_work").WantShare(t, "<module>;*;child;*;grandchild_work", 0.98)
		})
	})
}

func TestPythonInAnotherProgram(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		ask := func(name string) string { return askPython(t, python, "sysconfig.get_config_var('"+name+"')") }
		libraries := ask("LIBDIR")
		program := testprog.Compile(t, "gcc", "-O2", pythonFile("embed.c"), "-I"+ask("INCLUDEPY"),
			"-L"+libraries, "-Wl,-rpath,"+libraries, "-Wl,--allow-shlib-undefined", "-lpython"+ask("LDVERSION"))
		r := testprog.WithBPF(t)
		r.Env, r.Enough = []string{"PYTHONHOME=" + ask("prefix")}, isTurning
		stacks := r.Spin(t, program, pythonFile("chains.py"))
		wantTurning(t, stacks)
		stacks.Exact().WantSome(t, "main;run_script;*;"+turning)
	})
}

func TestPythonWithNoSymbols(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		stripped := filepath.Join(t.TempDir(), "python")
		testprog.Run(t, "", "objcopy", "--strip-all", "--remove-section=.note.gnu.build-id", "--remove-section=.gnu_debuglink", python, stripped)
		r := testprog.WithBPF(t, "-F", "3999")
		r.Env, r.Enough = []string{"PYTHONHOME=" + askPython(t, python, "sys.prefix")}, isTurning
		wantTurning(t, r.Spin(t, stripped, pythonFile("chains.py")))
	})
}

func TestPythonSubinterpreter(t *testing.T) {
	r := testprog.WithBPF(t, "--view", "managed")
	r.Enough = testprog.HoldsAll(100, "inside")
	r.Spin(t, testprog.Need(t, debianPython), pythonFile("nested.py")).With("inside").WantShare(t, "^;<module>;outside;<module>;inside", 0.98)
}

func TestPythonWithNoPlanKeepsItsNativeFrames(t *testing.T) {
	r := testprog.Recording{Flags: []string{"--capture", "perf"}}
	stacks := r.Spin(t, testprog.Need(t, debianPython), pythonFile("chains.py")).With("_PyEval_EvalFrameDefault")
	stacks.WantShare(t, "^;_start;*;_PyEval_EvalFrameDefault;*;[unknown Python]", 0.99)
}

func TestUnknownPythonSaysWhatItIs(t *testing.T) {
	python := testprog.Need(t, debianPython)
	// Py_Version, as it would be in 3.99
	own, err := strconv.Atoi(askPython(t, python, "sys.hexversion"))
	must(t, err)
	spell := func(version int) string {
		return string([]byte{byte(version), byte(version >> 8), byte(version >> 16), 3, 0, 0, 0, 0})
	}
	future := filepath.Join(t.TempDir(), "python")
	must(t, os.WriteFile(future, []byte(strings.ReplaceAll(testprog.ReadFile(t, python), spell(own), spell(99<<16))), 0o755))
	r := testprog.WithBPF(t)
	r.Spin(t, future, pythonFile("chains.py")).WantShare(t, "^;_start;*;Py_RunMain;*;_PyEval_EvalFrameDefault", 0.8)
	if strings.Count(r.Stderr, "Python 3.99") != 1 || !strings.Contains(r.Stderr, "-X perf") {
		t.Errorf("want one line on the version:\n%s", r.Stderr)
	}
}

func TestPythonUnderTheAgent(t *testing.T) {
	checkUnderTheAgent(t, exec.Command(testprog.Need(t, debianPython), pythonFile("chains.py"), "300"), turning)
}

func TestPythonThatWritesAPerfMap(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		r := testprog.WithBPF(t, "--view", "managed")
		r.Enough = isTurning
		stacks := r.Spin(t, "sh", "-c", `"$0" -X perf "$1" "$2" & wait; rm -f /tmp/perf-$!.map`, python, pythonFile("chains.py"))
		stacks.With("turn").WantShare(t, "^;"+turning, 0.97)
	})
}
