package browser_test

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/output"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func write(t testing.TB, p *profile.Profile, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	targets, err := output.Plan([]string{path}, "")
	if err == nil {
		err = targets[0].Write(p, profile.KeyStack, stack.Filter{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func isLocal(url string) bool { return strings.HasPrefix(url, "file://") }

func TestSpeedscopeOpensOurFiles(t *testing.T) {
	viewer := testprog.Tool(t, "speedscope/node_modules/speedscope/dist/release/index.html")
	for _, name := range []string{"a.speedscope.json", "a.cpuprofile"} {
		for _, timed := range []bool{false, true} {
			t.Run(fmt.Sprint(name, timed), func(t *testing.T) {
				recorded := profiletest.Parse("main;serve+parse 60", "main;serve 10", "main;flush 30")
				for i, sample := range recorded.Samples {
					for range map[bool]int64{true: sample.Count}[timed] {
						recorded.Timeline = append(recorded.Timeline, profile.Tick{Time: uint64(5e9 + 3e6*len(recorded.Timeline)), Value: 1e6, Sample: int32(i), Count: 1})
					}
				}
				// This is how its own command opens a file.
				script := fmt.Sprintf("speedscope.loadFileFromBase64(%q, %q)", name, base64.StdEncoding.EncodeToString([]byte(testprog.ReadFile(t, write(t, recorded, name)))))
				p := visit(t, "file://"+viewer+"#view=sandwich&localProfilePath="+url.PathEscape(testprog.WriteFile(t, "load.js", script)), isLocal)
				testprog.WaitFor(t, "the table", func() bool { return strings.Contains(p.text("body"), "flush") })
				for _, row := range []string{`70\.00ms \(70%\) 10\.00ms \(10%\) serve`, `60\.00ms \(60%\) 60\.00ms \(60%\) parse`, `100\.00ms \(100%\) .* main`} {
					if text := p.text("body"); !regexp.MustCompile(row).MatchString(text) {
						t.Errorf("want %s in %s", row, text)
					}
				}
			})
		}
	}
}

func TestSVGKeepsNamesAsText(t *testing.T) {
	recorded := server()
	for i, name := range profiletest.HostileNames[:len(recorded.Locations)] {
		recorded.Locations[i].Symbols[0].Function = name
	}
	p := visit(t, "file://"+write(t, recorded, "a.svg"), isLocal)
	var tags string
	p.eval(`[...new Set([...document.querySelectorAll("*")].map((e) => e.tagName))].sort().join()`, &tags)
	if tags != "defs,g,pattern,rect,svg,text,title" {
		t.Errorf("it has the elements %s", tags)
	}
}
