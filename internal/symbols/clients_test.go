package symbols_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// toolFolders returns two folders with an llvm-symbolizer and an addr2line: ours, and LLVM's.
func toolFolders(t *testing.T) (ours, theirs string) {
	t.Helper()
	ours, theirs = t.TempDir(), t.TempDir()
	testprog.Run(t, "", testprog.Truestack(t), "symbolize", "--install-links", ours)
	for name, tool := range map[string]string{"llvm-symbolizer": "llvm-symbolizer-19", "addr2line": "llvm-addr2line-19"} {
		if err := os.Symlink(testprog.Need(t, tool), filepath.Join(theirs, name)); err != nil {
			t.Fatal(err)
		}
	}
	return ours, theirs
}

// fault runs faults.c and returns its report. Some sanitizers cannot start at every random address.
func fault(t *testing.T, path, kind string, env ...string) string {
	t.Helper()
	var out []byte
	// On a busy machine ThreadSanitizer may miss the race, and then says nothing.
	for try := 0; try < 5 && len(out) == 0; try++ {
		cmd := exec.Command(testprog.Need(t, "setarch"), "-R", path, kind)
		cmd.Env = append(os.Environ(), env...)
		out, _ = cmd.CombinedOutput()
	}
	return string(out)
}

var (
	frameLine = regexp.MustCompile(`(?m)^ *#\d+ .*|Location is global '\w+' of size \d+`)
	// The two tools choose differently among the aliases of these, and addresses vary.
	incidental = regexp.MustCompile(`0x[0-9a-f]+ in |_impl|@GLIBC[_0-9.]+|__GI_+|\b_+(interceptor_)?| <null>| crtstuff.c| \(BuildId: \w+\)`)
)

func frameLines(report string) string {
	return incidental.ReplaceAllString(strings.Join(frameLine.FindAllString(report, -1), "\n"), "")
}

// wantFrames checks that a report has consecutive frames with those functions, at their marked lines.
func wantFrames(t *testing.T, report string, functions ...string) {
	t.Helper()
	var pattern strings.Builder
	for _, function := range functions {
		fmt.Fprintf(&pattern, `.* %s \S*faults\.c:%d\b.*\n`, function, markedLine(t, "faults.c", function))
	}
	if !regexp.MustCompile(pattern.String()).MatchString(report) {
		t.Errorf("no run of the frames %v in\n%s", functions, report)
	}
}

func TestClangSanitizers(t *testing.T) {
	ours, theirs := toolFolders(t)
	for _, c := range []struct{ sanitizer, prefix, kind string }{{"thread", "TSAN", "race"}, {"address", "ASAN", "overflow"}} {
		t.Run(c.sanitizer, func(t *testing.T) {
			t.Parallel()
			path := build(t, "clang-19 -g -O1 -fsanitize="+c.sanitizer+" $S/faults.c -o prog")
			through := func(dir string) string {
				return fault(t, path, c.kind, c.prefix+"_SYMBOLIZER_PATH="+dir+"/llvm-symbolizer")
			}
			report, want := through(ours), frameLines(through(theirs))
			wantFrames(t, report, "poke", "prod", "touch")
			if frameLines(report) != want {
				t.Errorf("got\n%s\nwith llvm-symbolizer\n%s", frameLines(report), want)
			}
			filtered := filterLog(t, fault(t, path, c.kind, c.prefix+"_OPTIONS=symbolize=0"), "-e", path)
			// Once it has names, ThreadSanitizer drops the frames below main and below a thread's function.
			want = regexp.MustCompile(`\nLocation.*`).ReplaceAllString(want, "")
			gotTraces, wantTraces := strings.Split(frameLines(filtered), "#0 "), strings.Split(want, "#0 ")
			if !slices.EqualFunc(gotTraces, wantTraces, func(got, want string) bool { return strings.HasPrefix(got, strings.TrimSpace(want)) }) {
				t.Errorf("the filter gave\n%s\nand llvm-symbolizer\n%s", frameLines(filtered), want)
			}
		})
	}
}

func TestPerfScript(t *testing.T) {
	testprog.NeedRoot(t)
	ours, theirs := toolFolders(t)
	path := build(t, "gcc -g -O1 $S/faults.c -o prog", "perf record -o perf.data -N --no-bpf-event -e cpu-clock:u -F 499 --call-graph dwarf,1024 -- ./prog spin")
	script := func(tools string) string {
		cmd := exec.Command("perf", "script", "--inline", "-F", "ip,sym")
		cmd.Dir, cmd.Env = filepath.Dir(path), append(os.Environ(), "PATH="+tools+":"+os.Getenv("PATH"))
		// Samples in the C library differ by alias.
		return strings.Join(regexp.MustCompile(`(?m)^\s+\w{4} .*`).FindAllString(testprog.Output(t, cmd), -1), "\n")
	}
	got, want := script(ours), script(theirs)
	if got != want || !regexp.MustCompile(`poke \(inlined\)\s+\w+ prod \(inlined\)\s+\w+ main`).MatchString(got) {
		t.Errorf("got\n%.600s\nwith LLVM's addr2line\n%.600s", got, want)
	}
}

func TestPprof(t *testing.T) {
	ours, theirs := toolFolders(t)
	pprof := testprog.BuildGo(t, fixture("pprof/main.go"))
	s := open(t, build(t, "clang++-19 -g -O2 -no-pie $S/names.cc -o prog"), symbols.Options{})
	text := s.file.Section(".text")
	mapping := &profile.Mapping{ID: 1, File: s.file.Path, Start: text.Addr &^ 0xfff, Limit: text.Addr&^0xfff + 0x1000, Offset: text.Offset &^ 0xfff}
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}, Mapping: []*profile.Mapping{mapping}}
	add, _ := s.file.LookupSymbol("_ZNK4shop4Cart3addEi")
	for i := range add.Size {
		p.Location = append(p.Location, &profile.Location{ID: i + 1, Mapping: mapping, Address: add.Value + i})
		p.Sample = append(p.Sample, &profile.Sample{Location: p.Location[i:], Value: []int64{1}})
	}
	var encoded bytes.Buffer
	if err := p.Write(&encoded); err != nil {
		t.Fatal(err)
	}
	input := writeFile(t, t.TempDir()+"/profile", encoded.Bytes())
	traces := func(tools string) string {
		cmd := exec.Command(pprof, "-traces", "-lines", "-symbolize=local", input)
		cmd.Env = []string{"PPROF_TOOLS=" + tools, "PATH=" + tools, "HOME=" + t.TempDir(), "TRUESTACK_CACHE=" + t.TempDir()}
		return testprog.Output(t, cmd)
	}
	want := traces(theirs)
	if got := traces(ours); got != want || !strings.Contains(got, "hidden") {
		t.Errorf("got\n%s\nwith llvm-symbolizer\n%s", got, want)
	}
	if err := os.Remove(filepath.Join(ours, "llvm-symbolizer")); err != nil {
		t.Fatal(err)
	}
	if got := traces(ours); got != want {
		t.Errorf("through addr2line, got\n%s\nwith llvm-symbolizer\n%s", got, want)
	}
}

func converse(t *testing.T, input, tool string, args ...string) string {
	t.Helper()
	cmd := exec.Command(tool, args...)
	cmd.Stdin = strings.NewReader(input)
	return testprog.Output(t, cmd)
}

func TestRepliesMatchTheRealTools(t *testing.T) {
	ours, theirs := toolFolders(t)
	s := open(t, build(t, "clang-19 -g -O1 $S/faults.c -o prog"), symbols.Options{})
	path := s.file.Path
	var requests strings.Builder
	for _, name := range []string{"touch", "handler"} {
		symbol, _ := s.file.LookupSymbol(name)
		for addr := symbol.Value; addr < symbol.Value+symbol.Size; addr += 5 {
			fmt.Fprintf(&requests, "CODE \"%s\" %#x\n%[1]s %[2]d\r\nFRAME %[1]s %#[2]x\n", path, addr)
		}
	}
	counter, _ := s.file.LookupSymbol("counter")
	fmt.Fprintf(&requests, "DATA %s %#x\nDATA %[1]s 1\nFRAME %[1]s 1\nCODE %[1]s 0x1\n", path, counter.Value+1)
	for _, flags := range []string{
		"", "-ap", "--verbose", "--output-style=GNU -a", "--output-style=JSON", "--output-style=JSON -p", "--no-inlines",
		"-f=none -p", "--inlining -demangle=false --default-arch=x86_64", "--print-source-context-lines=3", "--adjust-vma=0",
	} {
		input := requests.String()
		if !strings.Contains(flags, "JSON") {
			input += "\nnonsense\n/nonexistent 0x1\n"
		}
		got, want := converse(t, input, ours+"/llvm-symbolizer", strings.Fields(flags)...), converse(t, input, theirs+"/llvm-symbolizer", strings.Fields(flags)...)
		wantSameText(t, "llvm-symbolizer "+flags, got, want)
	}
	// binutils misreads some of clang's DWARF 5, so it gets gcc's.
	s = open(t, build(t, "gcc -g -O1 $S/faults.c -o prog"), symbols.Options{})
	touch, _ := s.file.LookupSymbol("touch")
	bare := fmt.Sprintf("%016x\n,\n%#[1]x\nffffffffffffffff\ntouch+1\n%x\n", touch.Value, s.file.Entry)
	for _, flags := range []string{"", "-i -f", "-aif", "-aifpsC", "-f", "-ip", "--functions --inlines"} {
		args := append(strings.Fields(flags), "-e", s.file.Path)
		wantSameText(t, "addr2line "+flags, converse(t, bare, ours+"/addr2line", args...), converse(t, bare, testprog.Need(t, "addr2line"), args...))
	}
}

func wantSameText(t *testing.T, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	same = max(0, same-80)
	t.Errorf("%s: got\n%.300s\nwant\n%.300s", what, got[same:], want[same:])
}

func TestLinksReplaceNoOtherTool(t *testing.T) {
	ours, theirs := toolFolders(t)
	testprog.Run(t, "", testprog.Truestack(t), "symbolize", "--install-links", ours)
	if out, err := exec.Command(testprog.Truestack(t), "symbolize", "--install-links", theirs).CombinedOutput(); err == nil {
		t.Errorf("it replaced LLVM's tools: %s", out)
	}
}
