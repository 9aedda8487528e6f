package threads

import (
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/dumped"
)

func TestManyWaitsAreCutButOwnersStay(t *testing.T) {
	p := &dumped.Process{}
	for id := 1; id <= 20; id++ {
		lock := &dumped.Lock{Kind: "futex", Address: uint64(id), NoOwner: dumped.NotRecorded}
		p.Threads = append(p.Threads, dumped.Thread{ID: id, Name: "a\x1b[2J", WaitsFor: lock})
	}
	p.Threads[19].WaitsFor = &dumped.Lock{Kind: "mutex", Address: 64, Name: "b\x1b[2J", Owner: 1}
	p.Threads[0].WaitsFor, p.Threads[0].Call = nil, &dumped.Call{Name: "read", HasDescriptor: true, Path: "c\x1b[2J"}
	var out strings.Builder
	if err := WriteText(&out, p, false); err != nil {
		t.Fatal(err)
	}
	text := out.String()
	for _, want := range []string{"1: in read on descriptor 0: c", "8: waits for futex 0x8, which records no owner\n", "(0x40), held by thread 1 ", "the waits of 11 more"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if strings.Contains(text, "\x1b") {
		t.Errorf("a name reaches the terminal as a code: %q", text)
	}
}
