package runtimes_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestNodeAwaitersStandAboveTheirTask(t *testing.T) {
	chains := map[string]string{
		"appleLeaf":  "^;apple;[async];Promise.any;[async];appleGroup;[async];Promise.all;[async];appleMiddle;[async];appleItems;[async];appleLeaf;burn",
		"berryLeaf":  "^;berry;[async];berryLeaf;burn",
		"sharedLeaf": "^;[truncated: unknown];sharedLeaf;burn",
	}
	testprog.NeedRoot(t)
	eachNode(t, func(t *testing.T, node string) {
		saved := filepath.Join(t.TempDir(), "a.pb.gz")
		r := testprog.Recording{Flags: []string{"-F", "3999", "-o", saved}, Enough: func(f testprog.Folded) bool { return f.With("burn").Total() > testprog.Scaled(2500, 25_000) }}
		machine := r.Spin(t, node, testprog.Testdata("node", "awaiting.js"))
		if found := machine.With("[async]"); found.Total() > 0 {
			t.Errorf("the default view has awaiters:%v", found)
		}
		stacks, _ := testprog.Report(t, saved, "--view", "async")
		if said := testprog.Succeed(t, "report", saved, "--view", "async"); !strings.Contains(said.Stdout+said.Stderr, "what awaits its task is not known") {
			t.Errorf("the summary gives another cause:\n%s%s", said.Stdout, said.Stderr)
		}
		for leaf, chain := range chains {
			all := stacks.With(leaf + ";burn")
			if whole := all.With(chain); all.Share(whole) < 0.99 {
				t.Errorf("want %s:%v", chain, all.Without(chain))
			}
		}
		stacks.WantNone(t, "apple*;*;berry*", "berry*;*;apple*", "[async];sharedLeaf", "apple*;*;sharedLeaf")
	})
}

// traceFrames returns the frames of a trace of Node's that lie in some files, as "[async ]function file:line".
func traceFrames(trace string, files *regexp.Regexp) (frames []string) {
	for _, m := range regexp.MustCompile(`(?m)^ +at (async )?(?:\w+\.)??(Promise\.\w+|\w+)?(?: \[as \w+\])? ?\(?(index \d+|[^ ()]+:\d+)(?::\d+)?\)?$`).FindAllStringSubmatch(trace, -1) {
		if strings.HasPrefix(m[2], "Promise.") {
			frames = append(frames, m[1]+m[2]+" :0")
		} else if place := regexp.MustCompile(`^(.*?:\d+)`).FindString(m[3]); files.MatchString(place) && m[2] != "" {
			frames = append(frames, m[1]+m[2]+" "+place)
		}
	}
	return frames
}

// dumpedFrames is the same for our own, without those above the function that took the trace.
func dumpedFrames(thread testprog.DumpedThread, files *regexp.Regexp, innermost string) (frames []string) {
	first := slices.IndexFunc(thread.Frames, func(f testprog.DumpedFrame) bool { return f.Function == innermost })
	for _, f := range thread.Frames[first:] {
		if (files.MatchString(f.File) || strings.HasPrefix(f.Function, "Promise.")) && f.Function != "(anonymous)" {
			frames = append(frames, fmt.Sprintf("%s%s %s:%d", map[bool]string{true: "async "}[f.Async], f.Function, f.File, f.Line))
		}
	}
	return frames
}

// wantSameCallers leaves out the innermost line, since the trace was taken just before the wait.
func wantSameCallers(t *testing.T, got, want []string, count int) {
	t.Helper()
	if len(want) != count || len(got) != count || !slices.Equal(got[1:], want[1:]) {
		t.Errorf("want %d frames; got\n%s\nand Node has\n%s", count, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestNodeAsyncDumpEqualsItsOwnTrace(t *testing.T) {
	files := regexp.MustCompile(`awaiting\.js`)
	eachNode(t, func(t *testing.T, node string) {
		trace, thread := blockedIn(t, exec.Command(node, testprog.Testdata("node", "awaiting.js"), "block"), "async", "wait")
		wantSameCallers(t, dumpedFrames(thread, files, "burn"), traceFrames(trace, files), 8)
		if thread.End != "complete" {
			t.Errorf("it ends as %s", thread.End)
		}
	})
}
