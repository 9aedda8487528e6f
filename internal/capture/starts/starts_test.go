//go:build linux

package starts_test

import (
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture/starts"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// looks counts how often it is asked, and finds nothing new.
type looks int

func (l *looks) Look(int) bool {
	*l++
	return false
}
func (*looks) Exec(int)   {}
func (*looks) Forget(int) {}

func TestSystemCallsAreFollowedOnlyForAWhile(t *testing.T) {
	const source = `#include <stdlib.h>
		#include <unistd.h>
		int main(int argc, char **argv) { for (int i = atoi(argv[1]); i > 0; i--) getppid(); close(99); }`
	prog := testprog.Compile(t, "gcc", "-static", testprog.WriteFile(t, "late.c", source))
	runtime.LockOSThread() // it is the child's tracer
	defer runtime.UnlockOSThread()
	for calls, isSeen := range map[int]bool{200: true, 260: false} {
		cmd := exec.Command(prog, fmt.Sprint(calls))
		cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if _, err := unix.Wait4(cmd.Process.Pid, nil, 0, nil); err != nil {
			t.Fatal(err)
		}
		var count looks
		ended, err := starts.Follow(cmd.Process.Pid, &count)
		if err != nil {
			t.Fatal(err)
		}
		<-ended
		if err := cmd.Wait(); err != nil || (count > 0) != isSeen {
			t.Errorf("a close after %d calls is looked at %d times: %v", calls, count, err)
		}
	}
}
