package testprog

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// Dumped is the JSON of "truestack dump".
type Dumped struct {
	Signal                     string
	Notes                      []string
	Deadlocks                  [][]int
	Threads, Goroutines, Tasks []DumpedThread
}

// A DumpedThread is a thread or a goroutine.
type DumpedThread struct {
	ID, TID                  int
	Name, State, Signal, End string
	Depth                    int
	Frames                   []DumpedFrame
	Fault                    struct{ Cause, Address, PC string }
	Overflow                 struct {
		Limit string
		Bytes int
	} `json:"stack_overflow"`
	Progress string
	WaitsFor DumpedLock `json:"waits_for"`
	Syscall  struct {
		Name, Path, Socket, Peer string
		FD                       int
	}
}

// A DumpedLock is what a thread waits for.
type DumpedLock struct {
	Kind, Address, Name string
	Owner               int
	NoOwner             string `json:"no_owner"`
	Timed               bool
}

// A DumpedFrame is a logical frame.
type DumpedFrame struct {
	PC, Function, File, Module, Kind, Via string
	Exception                             string
	Line                                  int
	Column                                int
	Inlined, Guessed, Async               bool
	TailCall                              bool `json:"tail_call"`
	LostTailCalls                         bool `json:"lost_tail_calls"`
	Generated                             *struct {
		File         string
		Line, Column int
	}
}

// Dump runs "truestack dump".
func Dump(t testing.TB, args ...string) Dumped {
	t.Helper()
	return ParseDump(t, Succeed(t, append([]string{"dump", "--format", "json"}, args...)...).Stdout)
}

// ParseDump also checks that each depth is the number of frames.
func ParseDump(t testing.TB, text string) (d Dumped) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &d); err != nil {
		t.Fatalf("%v in %.1000s", err, text)
	}
	for _, thread := range slices.Concat(d.Threads, d.Goroutines, d.Tasks) {
		if thread.Depth != len(thread.Frames) {
			t.Errorf("a depth of %d has %d frames", thread.Depth, len(thread.Frames))
		}
	}
	return d
}

// Fold counts the stacks of some threads, with the markers of the folded format.
func Fold(threads ...DumpedThread) Folded {
	stacks := Folded{}
	for _, thread := range threads {
		var names []string
		if thread.End != "complete" {
			names = append(names, "[truncated: "+thread.End+"]")
		}
		for _, frame := range slices.Backward(thread.Frames) {
			names = append(names, frame.Function)
			if frame.Async {
				names = append(names, "[async]")
			}
			if frame.Guessed {
				names = append(names, "[guessed]")
			}
		}
		stacks[strings.Join(names, ";")]++
	}
	return stacks
}
