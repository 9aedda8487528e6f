package report_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func buildWork(t *testing.T) string {
	t.Helper()
	return testprog.Compile(t, "gcc", "-g", "-O2", testprog.Testdata("report", "work.c"))
}

func TestSourceAgreesWithPprof(t *testing.T) {
	dir := t.TempDir()
	testprog.Succeed(t, "record", "-F", "1999", "-o", dir+"/a.pb.gz", "--", buildWork(t), "450", "0")
	listing := testprog.Succeed(t, "report", dir+"/a.pb.gz", "--source", "parse_rows", "-o", dir+"/a.html").Stdout
	got := map[string]testprog.LineWeights{}
	for _, row := range regexp.MustCompile(`(?m)^ +(?:\S+% +(\d+) +)?\S+% +(\d+) +(\d+)  `).FindAllStringSubmatch(listing, -1) {
		weights := testprog.LineWeights{Self: "0", Total: row[2]}
		if row[1] != "" {
			weights.Self = row[1]
		}
		got[row[3]] = weights
	}
	if want := testprog.PprofList(t, dir+"/a.pb.gz", "parse_rows"); !maps.Equal(got, want) {
		t.Errorf("pprof has %v, and we:\n%s", want, listing)
	}
	if !regexp.MustCompile(`[89]\d\.\d% +\d+ +\S+% +\d+ +\d+ .*the hot line\n {15,}\S+% +\d+ +\d+ +mix`).MatchString(listing) || strings.Contains(listing, "warning") {
		t.Errorf("the listing is:\n%s", listing)
	}
	if strings.Contains(testprog.ReadFile(t, dir+"/a.html"), "the hot line") {
		t.Error("the page has source text without --embed-source")
	}
	wantVerdict(t, 1, "no stack holds a function", dir+"/a.pb.gz", "--source", "absent")
	testprog.Refuse(t, "needs -o FILE.html", "report", dir+"/a.pb.gz", "--embed-source")
}

func TestSourceIsFoundAndJudged(t *testing.T) {
	text := testprog.ReadFile(t, testprog.Testdata("report", "work.c"))
	for compiler, whenEdited := range map[string]string{"gcc": "newer than the binary", "clang-19": "differs from the file that was compiled"} {
		t.Run(compiler, func(t *testing.T) {
			original, moved, saved := testprog.WriteFile(t, "work.c", text), t.TempDir(), t.TempDir()+"/a.pb.gz"
			testprog.Succeed(t, "record", "-o", saved, "--", testprog.Compile(t, compiler, "-gdwarf-5", "-O2", original), "100", "0")
			put := func(path, text string, age time.Duration) {
				t.Helper()
				if os.WriteFile(path, []byte(text), 0o644) != nil || os.Chtimes(path, time.Time{}, time.Now().Add(-age)) != nil {
					t.Fatal("cannot write", path)
				}
			}
			want := func(shown, warning string, flags ...string) {
				t.Helper()
				listing := testprog.Succeed(t, append([]string{"report", saved, "--source", "parse_rows"}, flags...)...).Stdout
				_, warned, _ := strings.Cut(listing, "warning:")
				if !strings.Contains(listing, shown) || !strings.Contains(warned, warning) || warning == "" && warned != "" {
					t.Errorf("with %v, want %q and the warning %q in:\n%s", flags, shown, warning, listing)
				}
			}
			put(moved+"/work.c", strings.Repeat("another file of that name\n", 50), time.Hour)
			want("the hot line\n", "", "--source-dir", moved)
			put(original, strings.ReplaceAll(text, "hot line", "\x1b[2J line"), 0)
			want(`the \x1b[2J line`, whenEdited)
			if err := os.Remove(original); err != nil {
				t.Fatal(err)
			}
			want(" 29\n", "it was not found")
			put(moved+"/work.c", strings.ReplaceAll(text, "\n", "\r\n"), time.Hour)
			want("the hot line\n", "", "--source-dir", moved)
			want("the hot line\n", "", "--source-map", filepath.Dir(original)+"/="+moved)
			want(" 29\n", "it was not found", "--source-map", original[:len(filepath.Dir(original))-1]+"="+moved)
			put(original, strings.Repeat("\n", 17<<20), time.Hour)
			want(" 29\n", "larger than 16 MiB")

			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if regexp.MustCompile(`^/buildid/[0-9a-f]{16,}/source` + regexp.QuoteMeta(original) + "$").MatchString(r.URL.Path) {
					_, _ = w.Write([]byte(text))
				} else {
					http.NotFound(w, r)
				}
			}))
			defer server.Close()
			t.Setenv("DEBUGINFOD_URLS", server.URL)
			want("the hot line\n", "")
		})
	}
}
