package testprog

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
)

// RecordCrowd runs three copies of each command, and samples them so often that several cores walk them.
// It returns the saved profiles, once that many samples have come in that way.
func RecordCrowd(t *testing.T, samples int, commands ...[]string) (saved []string) {
	t.Helper()
	NeedRoot(t)
	if runtime.GOMAXPROCS(0) < 2 {
		t.Skip("this machine has one core")
	}
	dir := t.TempDir()
	args := []string{"-F", "24999", "--dir", dir}
	for _, command := range commands {
		for range 3 {
			cmd := exec.Command(command[0], command[1:]...)
			Start(t, cmd)
			args = append(args, "-p", strconv.Itoa(cmd.Process.Pid))
		}
	}
	agent := StartAgent(t, nil, args...)
	agent.Await("truestack_samples_shared_total", float64(samples))
	agent.Stop()
	saved, _ = filepath.Glob(filepath.Join(dir, "*.pb.gz"))
	return saved
}
