// Package report_test runs "truestack report" on what truestack, perf and Go's runtime write.
package report_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strings"
	"testing"

	pb "github.com/google/pprof/profile"

	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

const chain = "^;_start;*;main;outer;spin"

func build(t *testing.T, flags ...string) string {
	t.Helper()
	return testprog.Plain(t, append(flags, "-g")...)
}

func TestSavedProfilesGiveWhatRecordGave(t *testing.T) {
	dir, prog := t.TempDir(), build(t)
	r := testprog.Recording{Flags: []string{"-o", dir + "/a.pb.gz", "-o", dir + "/a.jsonl", "-o", dir + "/a.txt"}}
	direct := r.Spin(t, prog)
	for _, name := range []string{"a.pb.gz", "a.jsonl"} {
		if got, _ := testprog.Report(t, filepath.Join(dir, name)); !maps.Equal(got, direct) {
			t.Errorf("%s gives%v\nwant%v", name, got, direct)
		}
	}
	if got := testprog.Succeed(t, "report", dir+"/a.pb.gz", "--by", "stack").Stdout; got != testprog.ReadFile(t, dir+"/a.txt") || !regexp.MustCompile("prog`outer\\+0x[0-9a-f]+\n").MatchString(got) {
		t.Errorf("the text is:\n%.1000s", got)
	}
	if line := regexp.MustCompile(`"pc": "0x(\w+)", "function": "main",[^}]*"offset": "0x(\w+)"`).FindStringSubmatch(testprog.ReadFile(t, dir+"/a.jsonl")); len(line[1]) <= len(line[2]) {
		t.Errorf("the pc is not the process's own: %s", line[0])
	}

	early, _ := testprog.Report(t, dir+"/a.jsonl", "--to", "100ms")
	late, _ := testprog.Report(t, dir+"/a.jsonl", "--from", "0.1")
	if early.Total() == 0 || early.Total() > 102 || early.Total()+late.Total() != direct.Total() {
		t.Errorf("of %d samples, %d are early and %d late", direct.Total(), early.Total(), late.Total())
	}
	if saved, _ := testprog.Report(t, dir+"/a.pb.gz", "--to", "100ms"); !maps.Equal(saved, early) {
		t.Errorf("the early samples of the pprof file are%v\nwant%v", saved, early)
	}
	testprog.Refuse(t, "has no sample times", "report", testprog.WriteFile(t, "a.folded", "main 1"), "--to", "1s")
	testprog.Refuse(t, "no sample matches", "report", dir+"/a.pb.gz", "--thread", "other")
	testprog.Refuse(t, "cannot hold a comparison", "report", dir+"/a.pb.gz", "--base", dir+"/a.jsonl", "-o", dir+"/b.pb.gz")
	for flags, want := range map[string]string{"--thread=pro*": "spin  (prog)", "--tree": " outer\n", "--callers=sp?n": " _start\n", "--base=" + dir + "/a.jsonl": "    0.0 "} {
		if got := testprog.Succeed(t, "report", dir+"/a.pb.gz", flags).Stdout; !strings.Contains(got, want) {
			t.Errorf("%s gives:\n%s", flags, got)
		}
	}

	text := testprog.ReadFile(t, dir+"/a.jsonl")
	if got, stderr := testprog.Report(t, testprog.WriteFile(t, "cut", text[:len(text)-20])); got.Total() != direct.Total()-1 || !strings.Contains(stderr, "cut short") {
		t.Errorf("a cut file gives %d of %d samples and:\n%s", got.Total(), direct.Total(), stderr)
	}
}

func TestSymbolsAreAddedLater(t *testing.T) {
	dir, prog := t.TempDir(), build(t)
	r := testprog.Recording{Flags: []string{"--no-symbols", "-o", dir + "/a.pb.gz", "-o", dir + "/a.jsonl"}}
	r.Spin(t, prog).WantNone(t, "spin")
	if err := os.Rename(prog, dir+"/moved"); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a.pb.gz", "a.jsonl"} {
		stacks, _ := testprog.Report(t, filepath.Join(dir, name), "--elf", dir+"/moved")
		stacks.WantShare(t, chain, 0.95)
	}
}

// perfRecord returns a file with at least 300 samples, and how many perf itself finds in it.
func perfRecord(t *testing.T, prog, flags string) (path string, samples int) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "perf.data")
	testprog.Until(t, 0.6, testprog.HoldsAll(300, "any"), func(seconds float64) testprog.Folded {
		script := fmt.Sprintf(`%s record -q -N --no-bpf-event -e cpu-clock -F 999 %s "$2" %g`, testprog.Need(t, "perf"), flags, seconds)
		testprog.Run(t, "", "sh", "-c", script, "sh", path, prog)
		samples = strings.Count(testprog.Run(t, "", "perf", "script", "-i", path, "-G", "-F", "tid"), "\n")
		return testprog.Folded{"any": samples}
	})
	return path, samples
}

func TestFormsOfPerfData(t *testing.T) {
	prog := build(t)
	for name, flags := range map[string]string{"file": `-o "$1"`, "pipe": `-o - >"$1"`, "zstd": `-z -o "$1"`, "build IDs in maps": `--buildid-mmap -o "$1"`} {
		t.Run(name, func(t *testing.T) {
			path, samples := perfRecord(t, prog, "--call-graph dwarf "+flags)
			stacks, _ := testprog.Report(t, path)
			stacks.WantShare(t, chain, 0.95)
			if stacks.Total() != samples {
				t.Errorf("got %d samples, and perf %d", stacks.Total(), samples)
			}
			data := testprog.ReadFile(t, path)
			if piped := testprog.Try(t, strings.NewReader(data), "report", "-", "--format", "folded"); testprog.ParseFolded(t, piped.Stdout).Total() != samples {
				t.Errorf("standard input gives:\n%s%s", piped.Stdout, piped.Stderr)
			}
			if name == "zstd" { // half of it is features, not samples
				return
			}
			cut, stderr := testprog.Report(t, testprog.WriteFile(t, "cut", data[:len(data)/2+3]))
			cut.WantShare(t, chain, 0.9)
			if cut.Total() < samples/3 || !strings.Contains(stderr, "cut short") {
				t.Errorf("half the file gives %d of %d samples, and:\n%s", cut.Total(), samples, stderr)
			}
		})
	}
}

func TestFramePointerChainsLoseTheirJunk(t *testing.T) {
	path, _ := perfRecord(t, build(t, "-fno-omit-frame-pointer"), `-g -o "$1"`)
	stacks, _ := testprog.Report(t, path)
	// The C library keeps no frame pointers, so the chain ends in it.
	if right := stacks.With("^;[truncated: unknown];__libc_start_call_main;main;outer;spin"); stacks.Share(right) < 0.95 {
		t.Errorf("got%v", stacks)
	}
}

func TestBinariesAreFoundAndChecked(t *testing.T) {
	prog := build(t)
	path, _ := perfRecord(t, prog, `--buildid-mmap --call-graph dwarf -o "$1"`)
	sysroot := t.TempDir()
	testprog.Run(t, "", "cp", "--parents", prog, sysroot)
	testprog.Run(t, "", "mv", build(t, "-Dspin=wrong_spin"), prog)
	if stacks, stderr := testprog.Report(t, path); stacks.With("wrong_*").Total() > 0 || !strings.Contains(stderr, "no names") {
		t.Errorf("another build gives%v\n%s", stacks, stderr)
	}
	linked := t.TempDir() // where the program's path is an absolute link
	testprog.Run(t, linked, "sh", "-c", `mkdir -p ".$(dirname "$0")" && cp "$1$0" only-here && ln -s /only-here ".$0"`, prog, sysroot)
	for _, flags := range [][]string{{"--sysroot", sysroot}, {"--sysroot", linked}, {"--elf", sysroot + prog}, nil} {
		if flags == nil {
			testprog.Run(t, "", "cp", sysroot+prog, filepath.Dir(path))
		}
		stacks, _ := testprog.Report(t, append(flags, path)...)
		stacks.WantShare(t, "main;outer;spin", 0.95)
	}
}

// The gate allows for lost samples only in a profile that says that it is whole.
func TestWindowOfPerfDataIsSavedAsASelection(t *testing.T) {
	path, _ := perfRecord(t, build(t), `-g -o "$1"`)
	saved := filepath.Join(t.TempDir(), "a.pb.gz")
	for flag, want := range map[string]bool{"--to=50ms": true, "--view=raw": false} {
		testprog.Succeed(t, "report", path, flag, "-o", saved)
		if got := profiletest.Open(t, saved).Selected; got != want {
			t.Errorf("with %s it is a selection: %v", flag, got)
		}
	}
}

func TestPprofToPprofLosesNothing(t *testing.T) {
	var heap bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&heap, 0); err != nil {
		t.Fatal(err)
	}
	out := filepath.Join(t.TempDir(), "out.pb.gz")
	testprog.Succeed(t, "report", testprog.WriteFile(t, "in", heap.String()), "-o", out)
	before, errBefore := pb.Parse(&heap)
	after, errAfter := pb.ParseData([]byte(testprog.ReadFile(t, out)))
	if errBefore != nil || errAfter != nil || before.String() != after.String() {
		t.Errorf("%v %v\n%v\nbecame\n%v", errBefore, errAfter, before, after)
	}
}

func TestFoldedAsPeopleSaveIt(t *testing.T) {
	want := testprog.Folded{"main;a b": 3, "[truncated: no-rule];x;[guessed];y": 2}
	for _, text := range []string{
		"main;a b 1\n[truncated: no-rule];x;[guessed];y 2\nmain;a b 2",
		"main;a b 3\r[truncated: no-rule];x;[guessed];y 2\r",
		"\ufeff\r\nmain;a b\t3 \r\n\r\n[truncated: no-rule];x;[guessed];y  2\r\n",
	} {
		if got, _ := testprog.Report(t, testprog.WriteFile(t, "in", text)); !maps.Equal(got, want) {
			t.Errorf("%q gives%v", text, got)
		}
	}
	testprog.Refuse(t, "line 2", "report", testprog.WriteFile(t, "in", "a 1\nb 1.5\n"))
}
