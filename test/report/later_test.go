package report_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	pb "github.com/google/pprof/profile"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const librarySource = `#include <time.h>
static volatile long sink;
static __attribute__((noinline)) void hidden(void) { for (int i = 0; i < 1000000; i++) sink++; }
void exported(double seconds) { while (clock() < seconds * CLOCKS_PER_SEC) hidden(); }
`

// strippedLibrary returns a program that spins in a stripped library, the library, and its debug file.
// lld loads code at another distance from the start than it has in the file.
func strippedLibrary(t *testing.T) (prog, lib, debug string) {
	t.Helper()
	testprog.Need(t, "ld.lld-19")
	source := testprog.WriteFile(t, "work.c", librarySource)
	lib, debug = filepath.Join(filepath.Dir(source), "libwork.so"), filepath.Join(t.TempDir(), "libwork.so.debug")
	testprog.Run(t, "", testprog.Need(t, "clang-19"), "-g", "-O1", "-shared", "-fPIC", "-fuse-ld=lld-19", "-Wl,--build-id=sha1", source, "-o", lib)
	testprog.Run(t, "", "objcopy", "--only-keep-debug", lib, debug)
	testprog.Run(t, "", "strip", lib)
	main := "#include <stdlib.h>\nvoid exported(double); int main(int n, char **v) { exported(atof(v[1])); return 0; }"
	return testprog.Compile(t, "gcc", testprog.WriteFile(t, "main.c", main), lib), lib, debug
}

func wantNamesAndLines(t *testing.T, path string, flags ...string) {
	t.Helper()
	text := testprog.Succeed(t, append([]string{"report", path, "--format", "jsonl"}, flags...)...).Stdout
	for function, line := range map[string]int{"hidden": 3, "exported": 4} {
		if !regexp.MustCompile(fmt.Sprintf(`"function": %q, "file": "[^"]*work.c", "line": %d,`, function, line)).MatchString(text) {
			t.Errorf("%s %v does not give %s its line:\n%.700s", filepath.Base(path), flags, function, text)
		}
	}
	if strings.Contains(text, "libwork.so+0x") {
		t.Errorf("%s %v leaves frames unnamed", filepath.Base(path), flags)
	}
}

// asAnotherTools returns a profile with offsets in files for addresses, and names but no lines.
func asAnotherTools(t *testing.T, perfData string) string {
	t.Helper()
	p, err := pb.ParseData([]byte(testprog.ReadFile(t, convert(t, perfData, "a.pb.gz"))))
	if err != nil {
		t.Fatal(err)
	}
	const codeShift = 0x1000 // of lld's code
	p.Comments = nil
	for _, l := range p.Location {
		if l.Mapping != nil && strings.HasSuffix(l.Mapping.File, "libwork.so") {
			l.Address -= codeShift
		}
	}
	var out strings.Builder
	if err := p.Write(&out); err != nil {
		t.Fatal(err)
	}
	return testprog.WriteFile(t, "foreign.pb.gz", out.String())
}

func TestDebugFilesAddNamesAndLinesAfterwards(t *testing.T) {
	prog, lib, debug := strippedLibrary(t)
	dir := t.TempDir()
	r := testprog.Recording{Flags: []string{"-o", dir + "/a.pb.gz", "-o", dir + "/a.jsonl"}}
	r.Spin(t, prog).WantShare(t, "main;exported;libwork.so+0x*", 0.9)
	saved := []string{dir + "/a.pb.gz", dir + "/a.jsonl", convert(t, dir+"/a.jsonl", "from-lines.pb.gz")}
	wantAll := func(t *testing.T, flags ...string) {
		for _, path := range saved {
			wantNamesAndLines(t, path, flags...)
		}
	}
	t.Run("--debug-dir", func(t *testing.T) {
		wantAll(t, "--debug-dir", filepath.Dir(debug))
		wantNamesAndLines(t, saved[0], "-e", "samples", "--debug-dir", filepath.Dir(debug))
		wantNamesAndLines(t, convert(t, asAnotherTools(t, saved[0]), "b.pb.gz", "--debug-dir", filepath.Dir(debug)))
	})
	t.Run("a debug package", func(t *testing.T) {
		testprog.NeedRoot(t)
		id, root := buildID(t, lib), t.TempDir()
		testprog.Run(t, "", "install", "-D", debug, fmt.Sprintf("%s/.build-id/%s/%s.debug", root, id[:2], id[2:]))
		for _, path := range saved {
			named := filepath.Join(t.TempDir(), "named.pb.gz")
			testprog.Run(t, "", "unshare", "-m", "sh", "-c", `mount --bind "$0" /usr/lib/debug && exec "$@"`, root, testprog.Truestack(t), "report", path, "-o", named)
			wantNamesAndLines(t, named)
		}
	})
	t.Run("debuginfod", func(t *testing.T) {
		mux := http.NewServeMux()
		mux.HandleFunc("/buildid/"+buildID(t, lib)+"/debuginfo", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, debug) })
		server := httptest.NewServer(mux)
		defer server.Close()
		t.Setenv("DEBUGINFOD_URLS", server.URL)
		t.Setenv("TRUESTACK_CACHE", t.TempDir())
		wantAll(t)
		if err := os.Remove(lib); err != nil { // as on another machine
			t.Fatal(err)
		}
		wantAll(t)
	})
}

func buildID(t *testing.T, path string) string {
	t.Helper()
	return regexp.MustCompile(`Build ID: (\w+)`).FindStringSubmatch(testprog.Run(t, "", "readelf", "-n", path))[1]
}

func TestFileThatWasMissingIsNamedLater(t *testing.T) {
	prog, lib, debug := strippedLibrary(t)
	path, _ := perfRecord(t, prog, `--buildid-mmap --call-graph dwarf -o "$1"`)
	moved := filepath.Join(t.TempDir(), "libwork.so")
	testprog.Run(t, "", "mv", lib, moved)
	for _, name := range []string{"a.pb.gz", "a.jsonl"} {
		unnamed := convert(t, path, name)
		for _, from := range []string{unnamed, convert(t, unnamed, name, "--elf", moved)} {
			stacks, _ := testprog.Report(t, from, "--debug-dir", filepath.Dir(debug), "--elf", moved)
			if stacks.Share(stacks.With("hidden")) < 0.9 {
				t.Errorf("%s gives%v", name, stacks)
			}
		}
	}
}

// The saved addresses of a file that was read count from its start, and those of any other are offsets in it.
func TestNamesThatWereTakenAwayWithoutTheFileComeBack(t *testing.T) {
	prog, lib, debug := strippedLibrary(t)
	saved := filepath.Join(t.TempDir(), "a.jsonl")
	r := testprog.Recording{Flags: []string{"-o", saved, "--debug-dir", filepath.Dir(debug)}}
	r.Spin(t, prog)
	text := testprog.ReadFile(t, saved)
	byFramePointers := testprog.WriteFile(t, "a.jsonl", strings.ReplaceAll(text, `"via": "table"`, `"via": "frame-pointer"`))
	testprog.Run(t, "", "mv", lib, lib+".away")
	nameless := []string{
		convert(t, byFramePointers, "a.jsonl", "--no-symbols"),
		convert(t, byFramePointers, "a.pb.gz", "--no-symbols"),
		// Version 1 left no function at all.
		testprog.WriteFile(t, "a.jsonl", regexp.MustCompile(`"(function|file|line|column)": [^,]*, `).ReplaceAllString(text, "")),
	}
	testprog.Run(t, "", "mv", lib+".away", lib)
	for _, path := range nameless {
		wantNamesAndLines(t, path, "--debug-dir", filepath.Dir(debug))
	}
}

// A handler returns to the first byte of its trampoline, so the byte before that is of something else.
func TestSignalFrameKeepsItsNameThroughJSONL(t *testing.T) {
	const source = `#include <signal.h>
#include <stdlib.h>
#include <time.h>
static volatile long sink;
static double seconds;
static void handler(int number) { while (clock() < seconds * CLOCKS_PER_SEC) for (int i = 0; i < 1000000; i++) sink++; }
int main(int n, char **v) { seconds = atof(v[1]); signal(SIGUSR1, handler); return raise(SIGUSR1); }
`
	saved := filepath.Join(t.TempDir(), "a.jsonl")
	r := testprog.Recording{Flags: []string{"-o", saved}}
	r.Spin(t, testprog.Compile(t, "gcc", testprog.WriteFile(t, "main.c", source), "-static", "-s"))
	const name = `"function": "[signal]"`
	want := strings.Count(testprog.ReadFile(t, saved), name)
	if got := strings.Count(testprog.ReadFile(t, convert(t, saved, "b.jsonl")), name); got != want || want == 0 {
		t.Errorf("%d of %d signal frames are left", got, want)
	}
}

// Version 1 does not mark another tool's stacks, whose addresses are offsets in their files.
func TestAnotherToolsNamesSurviveVersion1OfJSONL(t *testing.T) {
	const source = `void first(void) { __asm__(".fill 8192"); }
void second(void) {}
`
	lib := filepath.Join(t.TempDir(), "libwork.so")
	testprog.Need(t, "ld.lld-19")
	testprog.Run(t, "", testprog.Need(t, "clang-19"), "-g", "-shared", "-fuse-ld=lld-19", "-Wl,--build-id=sha1", testprog.WriteFile(t, "work.c", source), "-o", lib)
	offset := regexp.MustCompile(`<second> \(File Offset: (\w+)\)`).FindStringSubmatch(testprog.Run(t, "", "objdump", "-dF", lib))[1]
	for function, want := range map[string]string{"second": "second", "": "libwork.so+" + offset} {
		line := fmt.Sprintf(`{"end": "complete", "frames": [{"pc": %q, "offset": %[1]q, "function": %q, "module": %q, "build_id": %q, "via": "table"}]}`,
			offset, function, lib, buildID(t, lib))
		if got := testprog.Succeed(t, "report", testprog.WriteFile(t, "a.jsonl", line), "--format", "folded").Stdout; got != want+" 1\n" {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
