package report_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// GNU ld gives builds that differ only in their names one ID.
const otherID = "-Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567"

func perfScript(t *testing.T, script string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "perf.data")
	command := strings.Fields("record -q -N --no-bpf-event -e cpu-clock -F 999 --call-graph dwarf,2048")
	testprog.Run(t, "", testprog.Need(t, "perf"), append(append(command, "-o", path, "sh", "-c", script), args...)...)
	return path
}

// wantNoBorrowedName also tries the saved forms, for which binaries are looked for again.
func wantNoBorrowedName(t *testing.T, path string) {
	t.Helper()
	for _, from := range []string{path, convert(t, path, "a.pb.gz"), convert(t, path, "a.jsonl")} {
		if stacks, stderr := testprog.Report(t, from); stacks.With("wrong_*").Total() > 0 || stacks.Total() < 20 || !strings.Contains(stderr, "truestack: no names") {
			t.Errorf("%s gives%v\n%s", filepath.Base(from), stacks, stderr)
		}
	}
}

func TestProgramThatIsReplacedWhilePerfRuns(t *testing.T) {
	other := build(t, "-Dspin=wrong_spin", otherID)
	for name, replace := range map[string]string{"renamed over": `cp -p "$1" "$0.new"; mv "$0.new" "$0"`, "made again": `rm "$0"; cp -p "$1" "$0"`, "copied over": `sleep 1.5; cp "$1" "$0"; "$2" 0.05`} {
		t.Run(name, func(t *testing.T) {
			same := build(t)
			path := perfScript(t, `"$0" 0.2; `+replace, build(t), other, same)
			wantNoBorrowedName(t, path)
			if stacks, stderr := testprog.Report(t, path, "--elf", same); stacks.Share(stacks.With("main;outer;spin")) < 0.6 {
				t.Errorf("the remedy gives%v\n%s", stacks, stderr)
			}
		})
	}
}

func TestProgramThatIsBuiltWhilePerfRunsHasNames(t *testing.T) {
	stacks, _ := testprog.Report(t, perfScript(t, `cp "$0" "$0.new"; "$0.new" 0.2`, build(t)))
	stacks.With("spin").WantShare(t, "main;outer;spin", 0.9)
}

func TestProgramWithoutBuildIDThatIsReplacedLater(t *testing.T) {
	const noID = "-Wl,--build-id=none"
	older, prog, dir := build(t, noID, "-Dspin=wrong_spin"), build(t, noID), t.TempDir()
	path := perfScript(t, `"$0" 0.2`, prog)
	r := testprog.Recording{Flags: []string{"--no-symbols", "-o", dir + "/a.pb.gz", "-o", dir + "/a.jsonl"}}
	r.Spin(t, prog)
	for _, from := range []string{path, dir + "/a.pb.gz", dir + "/a.jsonl"} {
		stacks, _ := testprog.Report(t, from)
		if stacks.With("main;outer;spin").Total() == 0 {
			t.Errorf("while it is still there, %s gives%v", from, stacks)
		}
	}
	// It keeps its earlier time of modification, and on most file systems gets the inode number too.
	testprog.Run(t, "", "sh", "-c", `rm "$0"; cp -p "$1" "$0"`, prog, older)
	for _, from := range []string{path, dir + "/a.pb.gz", dir + "/a.jsonl"} {
		wantNoBorrowedName(t, from)
	}
}

// One runs in a mount namespace of its own, where it has the path of the other.
func TestTwoProgramsWithOnePath(t *testing.T) {
	testprog.NeedRoot(t)
	prog, decoy := build(t), build(t, "-Dspin=wrong_spin", otherID)
	// perf reads the ID in the namespace only if its process is still there.
	for _, lingers := range []string{"0.1", "1.5"} {
		script := `unshare -m sh -c 'mount --bind "$0" "$1"; touch "$0.$2"; exec "$1" $2' "$0" "$1" $2 >/dev/null 2>&1 & echo $! >"$0.pid"
			until [ -e "$0.$2" ] || ! kill -0 $!; do sleep 0.01; done; sleep 0.5; "$1" 0.1`
		path := perfScript(t, script, prog, decoy, lingers)
		inside, _ := testprog.Report(t, path, "--process", strings.TrimSpace(testprog.ReadFile(t, prog+".pid")))
		all, _ := testprog.Report(t, path)
		if inside.With("wrong_*").Total() > 0 || all.With("spin").Total() > inside.With("spin").Total() || all.With("wrong_spin").Total() == 0 {
			t.Errorf("the one in the namespace has%v\nof%v", inside, all)
		}
	}
}

func TestBuildIDThatPerfHasPadded(t *testing.T) {
	prog := build(t, "-Wl,--build-id=0x0123456789")
	stacks := testprog.Until(t, 0.2, testprog.HoldsAll(100, "^"), func(seconds float64) testprog.Folded {
		stacks, _ := testprog.Report(t, perfScript(t, `"$0" "$1"`, prog, fmt.Sprint(seconds)))
		return stacks
	})
	stacks.With("spin").WantShare(t, "main;outer;spin", 0.9)
}
