package testprog

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// A Cgroup is a test's own control group.
type Cgroup struct{ *os.File }

// NewCgroup makes an empty cgroup, whose name ends with the suffix. When the test ends, all that is
// in it is killed.
func NewCgroup(t testing.TB, suffix string) Cgroup {
	t.Helper()
	NeedRoot(t)
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		if _, err := os.Stat(mount + "/cgroup.controllers"); err != nil {
			continue
		}
		path, err := os.MkdirTemp(mount, "truestack-test-*"+suffix)
		if err != nil {
			continue
		}
		folder, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			_ = folder.Close()
			_ = os.WriteFile(filepath.Join(path, "cgroup.kill"), []byte("1"), 0)
			for try := 0; try < 500 && os.Remove(path) != nil; try++ {
				time.Sleep(10 * time.Millisecond)
			}
		})
		return Cgroup{folder}
	}
	t.Skip("this machine has no cgroup v2 hierarchy that can be written")
	return Cgroup{}
}

// Command returns a command that starts in the cgroup.
func (c Cgroup) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(c.Fd())}
	return cmd
}
