package testprog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// WantJavaTrace compares the managed view of Blocked, in testdata/jvm, with the JVM's own list of threads.
func WantJavaTrace(t testing.TB, threads []DumpedThread, listing string) {
	t.Helper()
	_, trace, _ := strings.Cut(listing, `"blocked"`)
	trace, _, _ = strings.Cut(trace, "\n\n")
	var got, want []string
	for _, match := range regexp.MustCompile(`\tat (\S+)\((?:\S+/)?(.*)\)`).FindAllStringSubmatch(trace, -1) {
		// jstack shows these, and Java's own traces do not.
		if !strings.Contains(match[1], "$$Lambda") && match[1] != "java.lang.Thread.runWith" {
			want = append(want, match[1]+" "+match[2])
		}
	}
	i := slices.IndexFunc(threads, func(thread DumpedThread) bool { return Fold(thread).With("Blocked.pause").Total() > 0 })
	if i < 0 {
		t.Fatalf("no thread is in Blocked.pause:%v", Fold(threads...))
	}
	blocked := threads[i]
	for _, frame := range blocked.Frames {
		place := fmt.Sprintf("%s:%d", frame.File, frame.Line)
		if frame.Kind == "vm-native" {
			place = "Native Method"
		} else if frame.File == "" {
			place = "Unknown Source"
		}
		got = append(got, frame.Function+" "+place)
	}
	hasInlined := slices.ContainsFunc(blocked.Frames, func(f DumpedFrame) bool { return f.Inlined })
	if len(want) < 9 || !slices.Equal(got, want) || blocked.End != "complete" || !hasInlined {
		t.Errorf("got %s\n%q, want an inlined call in\n%q", blocked.End, got, want)
	}
}

// NodePlaces returns the file and line of each frame in a trace that Node has printed.
func NodePlaces(trace string) (places []string) {
	for _, match := range regexp.MustCompile(`(?m)[ (](\S+:\d+):\d+\)?$`).FindAllStringSubmatch(trace, -1) {
		places = append(places, strings.TrimPrefix(match[1], "("))
	}
	return places
}

// ScriptPlaces returns the same for the managed view of a thread.
func ScriptPlaces(thread DumpedThread) (places []string) {
	for _, frame := range thread.Frames {
		if frame.Kind != "vm-native" {
			places = append(places, fmt.Sprintf("%s:%d", frame.File, frame.Line))
		}
	}
	return places
}

// OwnTraces spells each thread that has frames as the interpreters' fixtures print it, and sorts them.
func OwnTraces(threads []DumpedThread) (traces []string) {
	for _, thread := range threads {
		var frames []string
		for _, frame := range thread.Frames {
			frames = append(frames, fmt.Sprintf("%s@%s:%d", frame.Function, frame.File, frame.Line))
		}
		if thread.End != "complete" {
			frames = append(frames, thread.End)
		}
		if len(frames) > 0 {
			traces = append(traces, strings.Join(frames, "\t"))
		}
	}
	slices.Sort(traces)
	return traces
}
