package terminal_test

import (
	"os"
	"testing"

	"github.com/truestack-dev/truestack/internal/output/terminal"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		`plain \ "name"`: `plain \ "name"`, "größe·\uFFFD": "größe·\uFFFD",
		"a\x1b[0m\r\n\x7f": `a\x1b[0m\r\n\x7f`, "\xff\u009b\u202e": `\xff\u009b\u202e`,
	} {
		if got := terminal.Text(in); got != want {
			t.Errorf("Text(%q) is %q, want %q", in, got, want)
		}
	}
}

func TestCount(t *testing.T) {
	for n, want := range map[int64]string{0: "0 frames", 1: "1 frame", 999: "999 frames", 1234567: "1,234,567 frames", -100: "-100 frames"} {
		if got := terminal.Count(n, "frame"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWantsColor(t *testing.T) {
	pty, err := os.Open("/dev/ptmx")
	if err != nil {
		t.Skip("no pseudo-terminals:", err)
	}
	defer pty.Close()
	file, err := os.Open("terminal.go")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, c := range []struct {
		file          *os.File
		term, noColor string
		want          bool
	}{{pty, "xterm", "", true}, {pty, "xterm", "1", false}, {pty, "dumb", "", false}, {file, "xterm", "", false}} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColor)
		if got := terminal.WantsColor(c.file); got != c.want {
			t.Errorf("%s with TERM=%s NO_COLOR=%s: got %v", c.file.Name(), c.term, c.noColor, got)
		}
	}
}
