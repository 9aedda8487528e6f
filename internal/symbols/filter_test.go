package symbols_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func filterLog(t *testing.T, log string, args ...string) string {
	t.Helper()
	return converse(t, log, testprog.Truestack(t), append([]string{"symbolize"}, args...)...)
}

func wantCountedFrames(t *testing.T, report string) {
	t.Helper()
	next := 0
	for _, match := range regexp.MustCompile(`#(\d+) `).FindAllStringSubmatch(report, -1) {
		n, _ := strconv.Atoi(match[1])
		if n != 0 && n != next {
			t.Fatalf("frame %d follows frame %d in\n%s", n, next-1, report)
		}
		next = n + 1
	}
}

func TestFilterSanitizerReports(t *testing.T) {
	for _, c := range []struct{ cc, sanitizer, prefix, kind, frames string }{
		{"gcc", "address", "ASAN", "overflow", "poke prod touch"},
		{"gcc", "thread", "TSAN", "race", "poke prod touch"},
		{"gcc", "undefined", "UBSAN", "signed", "poke prod touch"},
		{"gcc", "leak", "LSAN", "leak", "grab"},
		{"clang-19", "undefined", "UBSAN", "signed", "poke prod touch"},
		{"clang-19", "memory", "MSAN", "crash", "poke prod touch"},
	} {
		t.Run(c.cc+" "+c.sanitizer, func(t *testing.T) {
			t.Parallel()
			path := build(t, c.cc+" -g -O1 -fsanitize="+c.sanitizer+" $S/faults.c -o prog")
			options := c.prefix + "_OPTIONS=symbolize=0:print_stacktrace=1"
			if c.sanitizer == "memory" {
				options += ":handle_segv=2"
			}
			log := fault(t, path, c.kind, options)
			args := []string{"-e", path}
			if c.sanitizer != "thread" { // the others give whole paths
				args = nil
			}
			report := filterLog(t, log, args...)
			wantFrames(t, report, strings.Fields(c.frames)...)
			wantCountedFrames(t, report)
			frames := regexp.MustCompile(`(?m)^ *#\d+ .*\n`)
			wantSameText(t, "the other lines", frames.ReplaceAllString(report, ""), frames.ReplaceAllString(log, ""))
			wantSameText(t, "filtering twice", filterLog(t, report, args...), report)

			dress := func(text string) string {
				text = regexp.MustCompile(`(?m)^.+$`).ReplaceAllString(text, "2031-01-02T03:04:05Z \x1b[36mweb-1 |\x1b[0m \x1b[31m$0\x1b[0m")
				return "12345\r\n" + strings.ReplaceAll(text, "\n", "\r\n") + "\xff\x00 no line end"
			}
			wantSameText(t, "a dressed log", filterLog(t, "\nlog\n"+dress(log), args...), "\nlog\n"+dress(report))
		})
	}
}

func TestFilterBacktraces(t *testing.T) {
	for _, flags := range []string{"-pie", "-pie -rdynamic", "-no-pie", "-no-pie -rdynamic"} {
		path := writeFile(t, t.TempDir()+"/with space/app", readFile(t, build(t, "gcc -g -O2 "+flags+" $S/faults.c -o prog")))
		log := fault(t, path, "crash")
		report := filterLog(t, log)
		wantFrames(t, report, "report", "handler")
		// The fault is at the first instruction of touch, so stepping back would leave it.
		wantFrames(t, report, "poke", "prod", "touch")
		wantSameText(t, "filtering twice", filterLog(t, report), report)
		if flags == "-pie" {
			moved := writeFile(t, t.TempDir()+"/app.debug", readFile(t, path))
			if err := os.Remove(path); err != nil {
				t.Fatal(err)
			}
			wantSameText(t, "with the program elsewhere", filterLog(t, log, "-e", moved), report)
		}
	}
}

func TestFilterTakesNoNamesFromAnotherBuild(t *testing.T) {
	s := open(t, build(t, "gcc -g"+chainSources), symbols.Options{})
	main, _ := s.file.LookupSymbol("main")
	log := fmt.Sprintf("  #0 0x1234  (%s+%#x) (BuildId: 00112233)\n%s\n", s.file.Path, main.Value, strings.Repeat("0x long ", 100_000))
	wantSameText(t, "the log", filterLog(t, log, "-e", s.file.Path), log)
}

func TestAddressesStream(t *testing.T) {
	s := open(t, build(t, "gcc -g"+chainSources), symbols.Options{})
	leaf, _ := s.file.LookupSymbol("leaf")
	cmd := exec.Command(testprog.Truestack(t), "symbolize", "-e", s.file.Path)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	testprog.Start(t, cmd)
	replies := bufio.NewReader(out)
	for _, format := range []string{"\ufeff%#x\r\n", "\n  %X\n", "%#X \n"} {
		_, _ = io.WriteString(in, fmt.Sprintf(format, leaf.Value))
		if reply, _ := replies.ReadString('\n'); !strings.HasPrefix(reply, fmt.Sprintf("%#x leaf at %s:3:", leaf.Value, fixture("leaf.c"))) {
			t.Errorf("the reply to %q is %q", format, reply)
		}
	}
	if got := filterLog(t, "1\n", "-e", s.file.Path, "--format", "json"); got != `{"address":"0x1","frames":[]}`+"\n" {
		t.Errorf("got %q", got)
	}
}
