package folded_test

import (
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/truestack-dev/truestack/internal/output/folded"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

func fold(t rapid.TB, p *profile.Profile, filter stack.Filter) string {
	var out strings.Builder
	if err := folded.Write(&out, p, filter); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLines(t *testing.T) {
	p := profiletest.Parse(
		"main;run+step;leaf 2", "main;run+step;leaf 3 thread=io", "main;run;step;leaf 1",
		"main;?outer+inner;asm 4", "lost;leaf 7 end=memory-missing", "main;?caller;secret 8", "secret 9", "main 1",
	)
	want := `[no frames] 9
[truncated: memory-missing];lost;leaf 7
main 1
main;caller;[guessed] 8
main;outer;inner;[guessed];asm 4
main;run;step;leaf 6
`
	if got := fold(t, p, stack.Filter{Hide: func(f *stack.Frame) bool { return f.Function == "secret" }}); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestOtherEventsGiveValues(t *testing.T) {
	p := profiletest.Parse("main 3")
	p.Event = "offcpu"
	if got := fold(t, p, stack.Filter{}); got != "main 3000000\n" {
		t.Errorf("got %q", got)
	}
}

func TestLinesAreSortedDistinctAndHoldEveryFrame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, filter := profiletest.Profile(t), profiletest.Filter(t)
		p.Event = "cpu"
		var frames int64
		for _, s := range p.Samples {
			frames += s.Count * int64(p.Stack(s.Stack, filter, nil).Depth())
		}
		samples, _ := p.Total()
		previous := ""
		for line := range strings.Lines(fold(t, p, filter)) {
			space := strings.LastIndexByte(line, ' ')
			text := line[:space]
			count, err := strconv.ParseInt(line[space+1:len(line)-1], 10, 64)
			if err != nil || text <= previous || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
				t.Fatalf("bad line %q after %q", line, previous)
			}
			previous, samples = text, samples-count
			for name := range strings.SplitSeq(text, ";") {
				if name != "[guessed]" && name != "[no frames]" && !strings.HasPrefix(name, "[truncated: ") {
					frames -= count
				}
			}
		}
		if samples != 0 || frames != 0 {
			t.Fatalf("%d samples and %d frames are missing", samples, frames)
		}
	})
}
