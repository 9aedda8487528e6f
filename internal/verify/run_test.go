package verify_test

import (
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/verify"
	"github.com/truestack-dev/truestack/internal/verify/stepper"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func source(name string) string { return testprog.Testdata("verify", name) }

type options struct {
	from         string
	after        time.Duration
	steps        int64
	framePointer bool
	env          []string
}

// run fails the test if the command does.
func run(t *testing.T, o options, args ...string) *verify.Report {
	t.Helper()
	defer shareOneCPU()()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append([]string{"HOME=/"}, o.env...)
	report, err := stepper.Verify(t.Context(), cmd, stepper.Options{From: o.from, After: o.after},
		verify.Options{Steps: o.steps, FramePointer: o.framePointer}, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	return report
}

var nextCPU atomic.Int32

// shareOneCPU nearly doubles the speed of stepping, which otherwise wakes another CPU each time.
func shareOneCPU() (restore func()) {
	runtime.LockOSThread()
	var allowed, one unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed)
	skip := int(nextCPU.Add(1)) % max(1, allowed.Count())
	for cpu := range 1024 {
		if allowed.IsSet(cpu) {
			skip--
			if skip == -1 {
				one.Set(cpu)
			}
		}
	}
	_ = unix.SchedSetaffinity(0, &one)
	return func() {
		_ = unix.SchedSetaffinity(0, &allowed)
		runtime.UnlockOSThread()
	}
}

func text(report *verify.Report) string {
	var b strings.Builder
	_ = report.WriteText(&b, false)
	return b.String()
}
