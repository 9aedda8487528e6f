//go:build linux

// Package compat_test holds truestack to what its first release, commit 457c868, took and wrote.
//
// That release made everything in testdata, which is therefore never written again. Each NAME.FORMAT
// beside a profile is what its "report --format FORMAT" gave for NAME.
package compat_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func TestSavedProfilesGiveTheSameStacks(t *testing.T) {
	for _, name := range []string{"cpu.pb.gz", "cpu.jsonl", "cut.pb.gz", "cut.jsonl", "offcpu.pb.gz", "offcpu.jsonl", "agent.pb.gz"} {
		path := filepath.Join("testdata", name)
		got, _ := testprog.Report(t, path)
		if want := testprog.ParseFolded(t, testprog.ReadFile(t, path+".folded")); len(want) == 0 || !maps.Equal(got, want) {
			t.Errorf("%s gives%v\nand gave%v", name, got, want)
		}
	}
}

// holds reports whether a JSON value has all that an earlier one had. It may have more fields.
func holds(now, earlier any) bool {
	switch earlier := earlier.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for key, value := range earlier {
			if !holds(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := now.([]any)
		for i := range earlier {
			if len(items) != len(earlier) || !holds(items[i], earlier[i]) {
				return false
			}
		}
		return true
	}
	return now == earlier
}

func TestJSONLKeepsItsFields(t *testing.T) {
	parse := func(text string) (lines []any) {
		if err := json.Unmarshal([]byte("["+strings.ReplaceAll(strings.TrimSpace(text), "\n", ",")+"]"), &lines); err != nil {
			t.Fatal(err)
		}
		return lines
	}
	for _, name := range []string{"testdata/cpu", "testdata/cut", "testdata/offcpu"} {
		now, earlier := testprog.Succeed(t, "report", "--format", "jsonl", name+".pb.gz").Stdout, testprog.ReadFile(t, name+".pb.gz.jsonl")
		if !holds(parse(now), parse(earlier)) {
			t.Errorf("%s gives\n%.2000s\nand gave\n%.2000s", name, now, earlier)
		}
	}
}

func TestSpoolIsDeliveredOrSpokenOf(t *testing.T) {
	const name, secret = "truestack-20261229T052800.000000Z.otlp.gz", "OTEL_EXPORTER_OTLP_HEADERS=X-Scope-OrgID=red"
	spooled := testprog.ReadFile(t, "testdata/spool.otlp.gz")
	for title, c := range map[string]struct {
		env, flags []string
		sent       bool
	}{
		"no tenant":          {nil, nil, true},
		"an unknown tenant":  {[]string{secret}, nil, false},
		"an adopting tenant": {[]string{secret}, []string{"--adopt", "unmarked"}, true},
	} {
		t.Run(title, func(t *testing.T) {
			bodies := make(chan string, 100)
			store := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				bodies <- string(body)
			}))
			defer store.Close()
			cache := t.TempDir()
			path := filepath.Join(cache, "spool", fmt.Sprintf("%.8x", sha256.Sum256([]byte(store.URL+"/v1development/profiles"))), name)
			testprog.Run(t, "", "install", "-D", "testdata/spool.otlp.gz", path)
			target := exec.Command("sleep", "600")
			testprog.Start(t, target)
			agent := testprog.StartAgent(t, append(c.env, "TRUESTACK_CACHE="+cache), append(c.flags, "-p", fmt.Sprint(target.Process.Pid), "--push", store.URL)...)
			agent.Stop()
			if sent := len(bodies) > 0 && <-bodies == spooled; sent != c.sent {
				t.Errorf("it was sent whole: %v", sent)
			}
			if !c.sent && (testprog.ReadFile(t, path) != spooled || !strings.Contains(agent.Log(), "--adopt unmarked")) {
				t.Error("it is not kept, or the log does not say how to send it")
			}
		})
	}
}
