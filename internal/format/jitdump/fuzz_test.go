package jitdump_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/jitdump"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// FuzzReader starts from the two ends of a file that Node wrote: its last records have lines.
func FuzzReader(f *testing.F) {
	cmd := exec.Command(testprog.Need(f, "node"), "--perf-prof", "--perf-prof-unwinding-info", "-e", "function f(x){return x*3|0};for(let i=0;i<1e7;i++)f(i)")
	cmd.Dir = f.TempDir()
	testprog.Output(f, cmd)
	paths, _ := filepath.Glob(cmd.Dir + "/jit-*.dump")
	data := []byte(testprog.ReadFile(f, paths[0]))
	const headerSize = 40
	last := headerSize
	for len(data)-last > 4<<10 {
		last += int(data[last+4]) | int(data[last+5])<<8 | int(data[last+6])<<16
	}
	f.Add(data[:4<<10])
	f.Add(append(data[:headerSize:headerSize], data[last:]...))
	f.Fuzz(func(t *testing.T, data []byte) {
		reader := jitdump.NewReader(bytes.NewReader(data))
		for range len(data) + 1 {
			event, err := reader.Next()
			if err != nil {
				return
			}
			if event.Code != nil {
				event.Code.Bytes()
				event.Code.Lines()
				event.Code.EHFrame()
			}
		}
		t.Error("more events than bytes")
	})
}
