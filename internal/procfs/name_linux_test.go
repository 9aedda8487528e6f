package procfs

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// FuzzThreadName is there because a thread chooses its name, which the kernel puts among the fields of its files.
func FuzzThreadName(f *testing.F) {
	for _, name := range []string{"plain", "a) X 1 (b", "\nPPid:\t1\n", "\nTgid: 2", ")"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		const longest = 15
		name, _, _ = strings.Cut(name[:min(len(name), longest)], "\x00")
		runtime.LockOSThread() // the thread ends with the test, and its name with it
		tid := unix.Gettid()
		if err := os.WriteFile(Path(tid, "comm"), []byte(name+"\x00"), 0); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadStatus(tid); err != nil || got != (Status{Name: name, State: 'R', Parent: os.Getppid()}) {
			t.Errorf("the status is %+v, %v", got, err)
		}
		if got, err := ReadAccount(tid); err != nil || got.Reaped || got.Started == 0 {
			t.Errorf("the account is %+v, %v", got, err)
		}
		parent, _ := ParentOf(tid)
		process, _ := ProcessOf(tid)
		if parent != os.Getppid() || process != os.Getpid() {
			t.Errorf("it is a thread of %d, the child of %d", process, parent)
		}
	})
}
