package symbols_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestIndexThatChangesInUseIsBypassed(t *testing.T) {
	t.Setenv("TRUESTACK_CACHE", t.TempDir())
	path := build(t, "g++ -g -O2 $S/names.cc -o prog")
	for name, damage := range map[string]func(index []byte) []byte{
		"emptied":            func([]byte) []byte { return nil },
		"cut within a page":  func(index []byte) []byte { return index[:len(index)-len(index)%4096+1] },
		"cut in the strings": func(index []byte) []byte { return index[:len(index)-200] },
		"copied over":        func(index []byte) []byte { return slices.Repeat([]byte("x"), len(index)) },
	} {
		s := open(t, path, symbols.Options{})
		addresses := s.seededAddresses(2000)
		want := s.everything(addresses)
		if err := s.BuildIndex(); err != nil {
			t.Fatal(err)
		}
		s.Release()
		if !slices.Equal(s.everything(addresses), want) || !s.UsesIndex() {
			t.Fatal("the index is not in use")
		}
		if err := os.WriteFile(s.indexPath(), damage(readFile(t, s.indexPath())), 0o600); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, addr := range addresses {
			got = append(got, last(s.everything([]uint64{addr})))
		}
		if !slices.Equal(got, want) || len(s.warnings) > 0 {
			t.Errorf("%s: the answers differ, or there are warnings: %q", name, s.warnings)
		}
	}
}

// last returns the answer that counts.
func last(answers []string) string {
	if len(answers) == 0 {
		return ""
	}
	return answers[len(answers)-1]
}

func TestBuildsWithOneIDSizeAndTimeShareNoIndex(t *testing.T) {
	t.Setenv("TRUESTACK_CACHE", t.TempDir())
	for _, name := range []string{"first", "other"} {
		source := testprog.WriteFile(t, "f.c", "void "+name+"(void) {}")
		path := testprog.Compile(t, "gcc", "-shared", "-Wl,--build-id=0x0123456789", source)
		if err := os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
		s := open(t, path, symbols.Options{})
		s.want(t, name)
		if err := s.BuildIndex(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDebugFileThatShrinksIsNamedAndLeftOut(t *testing.T) {
	path := build(t, "gcc -g"+chainSources, "objcopy --only-keep-debug prog prog.debug", "objcopy --strip-debug --add-gnu-debuglink=prog.debug prog")
	s := open(t, path, symbols.Options{})
	main, _ := s.file.LookupSymbol("main")
	if s.DebugFile() == nil || os.Truncate(path+".debug", 0) != nil {
		t.Fatal("there is no debug file")
	}
	if found := chain(s.Symbols(main.Value, 0)); found != "main" || len(s.warnings) == 0 || !strings.Contains(s.warnings[0], "prog.debug shrank") {
		t.Errorf("got %q and warnings %q", found, s.warnings)
	}
}

// A conversation is a running "truestack symbolize".
type conversation struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	replies *bufio.Reader
}

func startSymbolize(t *testing.T, args ...string) conversation {
	t.Helper()
	cmd := exec.Command(testprog.Truestack(t), append([]string{"symbolize"}, args...)...)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	testprog.Start(t, cmd)
	return conversation{cmd, in, bufio.NewReader(out)}
}

func (c conversation) ask(line string) string {
	fmt.Fprintln(c.in, line)
	reply, _ := c.replies.ReadString('\n')
	return reply
}

// twins returns two libraries with one function each, "first" and "other", at one address.
func twins(t *testing.T) (first, other string, addr uint64) {
	t.Helper()
	library := func(name string) string {
		return testprog.Compile(t, "gcc", "-shared", testprog.WriteFile(t, "f.c", "void "+name+"(void) {}"))
	}
	first = library("first")
	symbol, _ := open(t, first, symbols.Options{}).file.LookupSymbol("first")
	return first, library("other"), symbol.Value
}

func TestProgramThatIsOverwrittenInUseFailsTheCommand(t *testing.T) {
	first, other, addr := twins(t)
	c := startSymbolize(t, "-e", first)
	before := c.ask(fmt.Sprintf("%#x", addr))
	testprog.Run(t, "", "sh", "-c", `sleep 0.01; cp "$0" "$1"`, other, first)
	after := c.ask(fmt.Sprintf("%#x", addr))
	c.in.Close()
	_ = c.cmd.Wait() // the status tells
	if !strings.Contains(before, "first") || !strings.Contains(after, "??") || c.cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("got %q, %q and %v", before, after, c.cmd.ProcessState)
	}
}

func TestLogIsFollowedAcrossARebuild(t *testing.T) {
	first, other, addr := twins(t)
	path := filepath.Join(filepath.Dir(first), "libf.so")
	c := startSymbolize(t)
	for _, build := range [][2]string{{first, "first"}, {other, "other"}} {
		if err := os.Rename(build[0], path); err != nil {
			t.Fatal(err)
		}
		if got := c.ask(fmt.Sprintf("    #0 0x7f00 (%s+%#x)", path, addr+1)); !strings.Contains(got, " in "+build[1]) {
			t.Errorf("want %s, got %q", build[1], got)
		}
	}
}
