package runtimes_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// A hardship is a way in which samples come to be read late. It runs beside a recording until that is done.
type hardship func(t *testing.T, recorder *exec.Cmd, length time.Duration, done <-chan struct{})

var hardships = map[string]hardship{
	"busy": func(t *testing.T, _ *exec.Cmd, _ time.Duration, done <-chan struct{}) {
		t.Run("spinners", func(t *testing.T) { // which end with this try
			testprog.KeepCPUsBusy(t, testprog.Scaled(1, 2))
			<-done
		})
	},
	// Pauses of all lengths let an address go through one, two and many owners unseen.
	"paused": func(_ *testing.T, recorder *exec.Cmd, _ time.Duration, done <-chan struct{}) {
		for pause := 10 * time.Millisecond; sleep(200*time.Millisecond, done); pause += pause / 2 {
			pauseFor(recorder, pause%(500*time.Millisecond))
		}
	},
	"paused to the end": func(_ *testing.T, recorder *exec.Cmd, length time.Duration, done <-chan struct{}) {
		if sleep(length-time.Second, done) {
			pauseFor(recorder, 3*time.Second)
		}
	},
}

func sleep(d time.Duration, done <-chan struct{}) (goOn bool) {
	select {
	case <-done:
		return false
	case <-time.After(d):
		return true
	}
}

func pauseFor(cmd *exec.Cmd, d time.Duration) {
	_ = cmd.Process.Signal(syscall.SIGSTOP) // it may have ended
	time.Sleep(d)
	_ = cmd.Process.Signal(syscall.SIGCONT)
}

// twins are functions that take turns at one address.
type twins struct {
	crossed, own []string // runs of frames that no stack may hold, and that some must
	// saved, unless it is empty, is a profile that the recording writes, to be judged by thread.
	saved string
	// cleanUp takes what the command has printed. It may be nil.
	cleanUp func(stdout string)
}

// underHardships records a command, whose last argument is its seconds, under each of them.
func (w twins) underHardships(t *testing.T, flags, command []string) {
	for name, endure := range hardships {
		t.Run(name, func(t *testing.T) {
			testprog.Until(t, 3, testprog.HoldsAll(1, w.own...), func(seconds float64) testprog.Folded {
				stacks, stdout := endure.record(t, flags, command, int(seconds))
				if w.cleanUp != nil {
					w.cleanUp(stdout)
				}
				if w.saved != "" {
					stacks = foldByThread(profiletest.Open(t, w.saved))
				}
				stacks.WantNone(t, w.crossed...)
				return stacks
			})
		})
	}
}

func (endure hardship) record(t *testing.T, flags, command []string, seconds int) (_ testprog.Folded, printed string) {
	recorder, folded := (&testprog.Recording{Flags: flags}).Command(t, slices.Concat([]string{"--"}, command, []string{fmt.Sprint(seconds)})...)
	var stdout, stderr strings.Builder
	recorder.Stdout, recorder.Stderr = &stdout, &stderr
	if err := recorder.Start(); err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	var err error
	go func() {
		err = recorder.Wait()
		close(done)
	}()
	endure(t, recorder, time.Duration(seconds)*time.Second, done)
	<-done
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return testprog.ReadFolded(t, folded), stdout.String()
}

func (w twins) check(t *testing.T, stacks testprog.Folded) {
	t.Helper()
	stacks.WantNone(t, w.crossed...)
	stacks.WantSome(t, w.own...)
}
