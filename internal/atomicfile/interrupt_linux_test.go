package atomicfile

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// Where a file cannot be unnamed, it has a name from the start.
func TestInterruptRemovesNamedTemporaries(t *testing.T) {
	const variable = "TRUESTACK_TEST_FOLDER"
	if dir := os.Getenv(variable); dir != "" {
		CleanUpOnInterrupt()
		file, err := newTemporary(dir, 0o600)
		if err != nil || file.name() != nil {
			t.Fatal("there is no temporary file", err)
		}
		fmt.Println("ready")
		time.Sleep(time.Minute)
	}
	dir := t.TempDir()
	cmd := exec.Command(os.Args[0], "-test.run", t.Name())
	cmd.Env = append(os.Environ(), variable+"="+dir)
	testprog.Await(t, cmd)
	before, _ := os.ReadDir(dir)
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait()
	if after, _ := os.ReadDir(dir); len(before) != 1 || len(after) != 0 {
		t.Errorf("the folder held %v, and holds %v", before, after)
	}
}
