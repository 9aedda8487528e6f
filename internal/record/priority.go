//go:build linux

package record

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// RaisePriority keeps our reading from waiting behind the target on a busy machine, where a runtime
// would free its code before we had named it. It leaves a niceness that the user has chosen, and does
// nothing without privilege. A command that is started afterwards would inherit the priority.
func RaisePriority() (restore func()) {
	const usual, raised = 0, -10
	attr, err := unix.SchedGetAttr(0, 0)
	if err != nil || attr.Nice != usual {
		return func() {}
	}
	setNiceness(raised)
	return func() { setNiceness(usual) }
}

// Each thread has its own, and passes it on to those that it starts.
func setNiceness(niceness int) {
	if procfs.CheckNamespace() != nil { // its numbers would be those of other threads
		return
	}
	threads, _ := procfs.Threads(os.Getpid())
	for _, tid := range threads {
		_ = unix.Setpriority(unix.PRIO_PROCESS, tid, niceness) // it only helps
	}
}
