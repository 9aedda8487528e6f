// Package api_test holds the public packages to their released API.
//
// Each file in testdata was written from the released source by
//
//	GOFLAGS=-trimpath apidiff -w NAME.export ./PACKAGE
package api_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../../.."

func run(t *testing.T, dir, tool string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(tool, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath") // a release's flags
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// breaks returns the incompatible changes of a package in the module at dir.
func breaks(t *testing.T, name, dir, pkg string) string {
	t.Helper()
	released, err := filepath.Abs(filepath.Join("testdata", name+".export"))
	if err != nil {
		t.Fatal(err)
	}
	// Go caches a test's result by the files that the test itself has read.
	sources, _ := filepath.Glob(filepath.Join(dir, pkg, "*.go"))
	for _, path := range append(sources, released) {
		if _, err := os.Stat(path); err != nil {
			t.Fatal(err)
		}
	}
	return run(t, dir, run(t, "", "go", "tool", "-n", "apidiff"), "-incompatible", released, pkg)
}

func TestReleasedAPIHolds(t *testing.T) {
	for name, pkg := range map[string]string{"truestack": ".", "stack": "./stack", "symbolize": "./symbolize", "vmtrace": "./vmtrace"} {
		if report := breaks(t, name, root, pkg); report != "" {
			t.Errorf("package %s would break programs that were written for the release:\n%s", name, report)
		}
	}
}

func TestBreakIsNoticed(t *testing.T) {
	module := t.TempDir()
	if err := os.CopyFS(filepath.Join(module, "stack"), os.DirFS(filepath.Join(root, "stack"))); err != nil {
		t.Fatal(err)
	}
	run(t, module, "go", "mod", "init", "github.com/truestack-dev/truestack")
	run(t, module, "gofmt", "-w", "-r", "MaxDepth -> Deepest", "stack")
	if report := breaks(t, "stack", module, "./stack"); !strings.Contains(report, "Filter.MaxDepth: removed") {
		t.Errorf("a renamed field gives %q", report)
	}
}
