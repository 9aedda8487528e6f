package library_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/symbolize"
)

// 3,000 frames are over 1 MiB, so the stack is read in several rounds.
const descent = `#include <stdio.h>
#include <unistd.h>
__attribute__((noinline)) int descend(int depth) {
	volatile char room[400];
	room[0] = depth;
	if (depth == 0) { puts("ready"); fflush(stdout); pause(); }
	return descend(depth - 1) + room[0];
}
int main(void) { return descend(2999) + 1; }
`

// capture returns a program's one thread once it has paused, and the index of its own mapping.
func capture(t *testing.T, prog string) (snapshot truestack.Snapshot, own int) {
	cmd := exec.Command(prog)
	testprog.Await(t, cmd)
	pid := cmd.Process.Pid
	var call procfs.Syscall
	testprog.WaitFor(t, "the pause", func() bool {
		var err error
		call, err = procfs.ReadSyscall(pid)
		return err == nil && call.Number == 34
	})
	memory, err := os.Open(fmt.Sprint("/proc/", pid, "/mem"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { memory.Close() })
	snapshot = truestack.Snapshot{CPU: "x86-64", Memory: memory, Threads: []truestack.Registers{{PC: call.PC, Values: map[int]uint64{rsp: call.SP, 99: 1}}}}
	mappings, _, _ := procfs.Maps(pid)
	for _, m := range mappings {
		if m.Executable && m.Path == prog {
			own = len(snapshot.Mappings)
		}
		if m.Executable {
			snapshot.Mappings = append(snapshot.Mappings, truestack.Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path})
		}
	}
	return snapshot, own
}

const rsp = 7

func TestWalkOfAnothersCapture(t *testing.T) {
	prog := testprog.Compile(t, "gcc", "-O2", "-fno-optimize-sibling-calls", testprog.WriteFile(t, "descent.c", descent))
	snapshot, own := capture(t, prog)
	snapshot.Threads = append(snapshot.Threads, truestack.Registers{PC: snapshot.Threads[0].PC})
	file, err := symbolize.Open(prog, symbolize.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if !strings.Contains(testprog.Run(t, "", "readelf", "-n", prog), "Build ID: "+file.BuildID()+"\n") {
		t.Errorf("the build ID is %q", file.BuildID())
	}
	walk := func(buildID string) (s stack.Stack, warned error) {
		snapshot.Mappings[own].BuildID = buildID
		stacks, err := truestack.Walk(snapshot, truestack.Options{Warn: func(err error) { warned = err }})
		if err != nil || len(stacks) != 2 || stacks[1].End != stack.EndMemoryMissing {
			t.Fatalf("it gives %d stacks and %v", len(stacks), err)
		}
		return stacks[0], warned
	}
	s, warned := walk(strings.ToUpper(file.BuildID()))
	if text := names(s); !s.Exact() || warned != nil || strings.Count(text, "descend") != 3000 || !strings.Contains(text, "descend main ") {
		t.Errorf("it ends as %v after %d frames, with the warning %v", s.End, s.Depth(), warned)
	}
	if s, warned := walk("0123abcd"); s.Exact() || strings.Contains(names(s), "descend") || !errors.Is(warned, truestack.ErrWrongBinary) {
		t.Errorf("another build gives %.200s, %v and %v", names(s), s.End, warned)
	}
	snapshot.Memory = io.NewSectionReader(snapshot.Memory, 0, int64(snapshot.Threads[0].Values[rsp])+100<<10)
	if s, _ := walk(""); s.End != stack.EndMemoryMissing || s.Depth() < 200 {
		t.Errorf("100 KiB give %d frames and %v", s.Depth(), s.End)
	}
}

const onSpareStack = `#include <signal.h>
#include <stdio.h>
#include <unistd.h>
void handle(int signal) { puts("ready"); fflush(stdout); pause(); }
int main(void) {
	static char spare[1 << 16];
	sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, 0);
	return raise(SIGUSR1);
}
`

func TestWalkFromASignalsOwnStack(t *testing.T) {
	snapshot, own := capture(t, testprog.Compile(t, "gcc", "-O2", "-fno-optimize-sibling-calls", testprog.WriteFile(t, "spare.c", onSpareStack)))
	stacks, err := truestack.Walk(snapshot, truestack.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if text := names(stacks[0]); !stacks[0].Exact() || !strings.Contains(text, " handle ") || !strings.Contains(text, "raise main ") {
		t.Errorf("it gives %s, and ends as %v", text, stacks[0].End)
	}

	var warned error
	other := snapshot
	other.CPU = "arm64"
	if _, err := truestack.Walk(other, truestack.Options{Warn: func(err error) { warned = cmp.Or(warned, err) }}); err != nil || !errors.Is(warned, truestack.ErrWrongBinary) {
		t.Errorf("files for another CPU give %v and %v", err, warned)
	}
	for _, sp := range []uint64{0, math.MaxInt64 - 8, math.MaxUint64 - 8} {
		snapshot.Threads[0].Values[rsp] = sp
		if stacks, err := truestack.Walk(snapshot, truestack.Options{}); err != nil || stacks[0].Depth() == 0 || stacks[0].Exact() {
			t.Errorf("the stack pointer %#x gives %v and %v", sp, stacks, err)
		}
	}
	snapshot.Mappings = append(snapshot.Mappings, truestack.Mapping{Start: snapshot.Mappings[own].End - 1, End: snapshot.Mappings[own].End})
	if _, err := truestack.Walk(snapshot, truestack.Options{}); err == nil || !strings.Contains(err.Error(), "overlap") {
		t.Errorf("mappings that overlap give %v", err)
	}
}

// sparse has a hole for each page of zeros, which spares the memory for a copy.
type sparse struct{ io.ReaderAt }

func (s sparse) ReadAt(data []byte, addr int64) (int, error) {
	n, err := s.ReaderAt.ReadAt(data, addr)
	if n == os.Getpagesize() && bytes.Count(data, []byte{0}) == n {
		return 0, io.EOF
	}
	return n, err
}

func TestWalkEndsAtItsLimits(t *testing.T) {
	for name, test := range map[string]struct {
		signalStacks, frames int
		end                  stack.End
		descents, nestings   int
	}{
		// Each stack is one piece, but for that with the large frame, which is two.
		"64 pieces": {62, 1, stack.EndComplete, 1, 63},
		"65 pieces": {63, 1, stack.EndMemoryMissing, 1, 63},
		"257 MiB":   {1, 257 * 8, stack.EndMemoryMissing, 256 * 8, 0},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot, _ := capture(t, testprog.Compile(t, "gcc", "-O1", "-fno-stack-clash-protection",
				fmt.Sprint("-DSTACKS=", test.signalStacks), fmt.Sprint("-DFRAMES=", test.frames), testprog.Testdata("limits", "stacks.c")))
			snapshot.Memory = sparse{snapshot.Memory}
			stacks, err := truestack.Walk(snapshot, truestack.Options{})
			if err != nil {
				t.Fatal(err)
			}
			text := names(stacks[0])
			descents, nestings := strings.Count(text, "descend"), strings.Count(text, "nest")
			if stacks[0].End != test.end || descents != test.descents || nestings != test.nestings {
				t.Errorf("it ends as %v after %d large frames and %d stacks", stacks[0].End, descents, nestings)
			}
		})
	}
}
