package mapfile

import (
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process/processtest"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// contents returns "" if the mapping's file is not found.
func contents(t *testing.T, mapping capture.Mapping) string {
	t.Helper()
	file, _, err := Open(processtest.Self, mapping)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestSuccessorAtThePathIsNotTaken(t *testing.T) {
	path := testprog.WriteFile(t, "library", "mapped")
	mapping := processtest.Map(t, path)
	// With no address, not even root can reach the file through the mapping.
	mapping.Start, mapping.End = 0, 0
	held, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(testprog.WriteFile(t, "library", "successor"), path); err != nil {
		t.Fatal(err)
	}
	if got := contents(t, mapping); got != "mapped" {
		t.Errorf("while the process has it open, got %q", got)
	}
	held.Close()
	if got := contents(t, mapping); got != "" {
		t.Errorf("with no way left to it, got %q", got)
	}
}

func TestLaterUseOfTheInodeIsNotTaken(t *testing.T) {
	path := testprog.WriteFile(t, "library", "now")
	mapping := processtest.Map(t, path)
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	generation, _ := unix.IoctlGetUint32(int(file.Fd()), ioctlGetVersion)
	if generation == 0 {
		t.Skip("this file system does not count the uses of an inode")
	}
	mapping.File.Generation = uint64(generation)
	if got := contents(t, mapping); got != "now" {
		t.Errorf("for this use, got %q", got)
	}
	mapping.File.Generation++
	if got := contents(t, mapping); got != "" {
		t.Errorf("for another use, got %q", got)
	}
}
