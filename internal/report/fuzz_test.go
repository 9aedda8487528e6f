//go:build linux && amd64

package report_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	runtimepprof "runtime/pprof"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/report"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// fuzzFiles wants each seed to give samples, and any other file to give a profile or an error.
func fuzzFiles(f *testing.F, elfs []string, seeds ...string) {
	path := filepath.Join(f.TempDir(), "input")
	options := report.Options{ELFs: elfs, Timing: profile.AllTimes, Kallsyms: os.DevNull, Modules: objfile.Options{Warn: func(error) {}}}
	for _, seed := range seeds {
		if p, err := report.Read([]string{seed}, options); err != nil || len(p.Samples) == 0 {
			f.Fatalf("%s gives no samples: %v", seed, err)
		}
		f.Add([]byte(testprog.ReadFile(f, seed)))
	}
	options.Modules.NoSymbols = elfs == nil // naming has targets of its own, and is slow
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := report.Read([]string{path}, options)
		if p == nil && err == nil {
			t.Error("no profile, and no error")
		}
		if err == nil && p.Original != nil { // writing it reads the file again
			_ = p.Original.Write(bufio.NewWriter(io.Discard), p) // only a panic or a hang is wrong
		}
	})
}

func FuzzPerfData(f *testing.F) {
	var seeds []string
	for _, flags := range []string{`--call-graph dwarf,512 -o "$0"`, `-g -z -o "$0"`, `-g -o - >"$0"`} {
		path := filepath.Join(f.TempDir(), "perf.data")
		record := testprog.Need(f, "perf") + " record -q -N --no-bpf-event -e page-faults:u -c 10 " + flags + " true"
		testprog.Run(f, "", "sh", "-c", record, path)
		seeds = append(seeds, path)
	}
	fuzzFiles(f, nil, seeds...)
}

func FuzzZephyrLog(f *testing.F) {
	firmware := testprog.BoardNamed("riscv32").Build(f, "shares.c", "-O2", "-fno-omit-frame-pointer")
	lines := strings.SplitAfter(testprog.ReadFile(f, firmware.Capture(f)), "\n")
	fuzzFiles(f, []string{firmware.ELF}, testprog.WriteFile(f, "console.log", strings.Join(lines[:100], "")))
}

func FuzzSavedProfile(f *testing.F) {
	folded := testprog.WriteFile(f, "in.folded", "main;parse;next 3\n[truncated: no-rule];run;[guessed];crc 4\n")
	jsonl, pprof := folded+".jsonl", folded+".pb.gz"
	testprog.Succeed(f, "report", folded, "-o", jsonl, "-o", pprof)
	testprog.Run(f, "", "gunzip", pprof)
	timed := testprog.WriteFile(f, "timed.jsonl", `{"time": 5, "start_ns": 9, "event": "wall", "unit": "nanoseconds", "value": 7, "frames": [{"function": "wait"}]}
		{"time": 900000, "event": "wall", "value": 400, "command": "app -v", "frames": [{"function": "wait"}]}`)
	testprog.Succeed(f, "report", timed, "-o", timed+".pb.gz")
	testprog.Run(f, "", "gunzip", timed+".pb.gz")
	heap := testprog.WriteFile(f, "heap.jsonl", `{"event": "heap", "unit": "bytes", "value": 64, "labels": {"role": "cache"}, "frames": [{"function": "grow"}]}`)
	testprog.Succeed(f, "report", heap, "-o", heap+".pb.gz")
	testprog.Run(f, "", "gunzip", heap+".pb.gz")
	fuzzFiles(f, nil, folded, jsonl, strings.TrimSuffix(pprof, ".gz"), timed, timed+".pb", heap+".pb")
}

// FuzzForeignProfile starts from a pprof file that Go's runtime has written.
func FuzzForeignProfile(f *testing.F) {
	var zipped strings.Builder
	runtimepprof.Do(f.Context(), runtimepprof.Labels("role", "seed"), func(context.Context) {
		if err := runtimepprof.Lookup("goroutine").WriteTo(&zipped, 0); err != nil {
			f.Fatal(err)
		}
	})
	path := testprog.WriteFile(f, "go.pb.gz", zipped.String())
	testprog.Run(f, "", "gunzip", path)
	fuzzFiles(f, nil, strings.TrimSuffix(path, ".gz"))
}

func TestMain(m *testing.M) { testprog.Main(m) }
