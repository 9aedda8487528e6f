package symbols_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/protocol"
	"github.com/truestack-dev/truestack/internal/symbols/source"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/testprog/corpus"
)

func (s *subject) everything(addresses []uint64) (answers []string) {
	for _, addr := range addresses {
		s.Visit(addr, func(frames []source.Frame) {
			var answer strings.Builder
			fmt.Fprintf(&answer, "%#x:", addr)
			for _, f := range frames {
				fmt.Fprintln(&answer, f.Function.All(), f.Function.StartLine, f.Function.Wrapper, f.Start, f.Position)
			}
			answers = append(answers, answer.String())
		})
	}
	return answers
}

func (s *subject) indexPath() string {
	return filepath.Join(os.Getenv("TRUESTACK_CACHE"), "index", s.IndexName())
}

func TestIndexGivesTheSameAnswers(t *testing.T) {
	t.Setenv("TRUESTACK_CACHE", t.TempDir())
	golang := filepath.Join(t.TempDir(), "prog")
	testprog.Run(t, testprog.Root(), "go", "build", "-o", golang, fixture("callers/main.go"))
	for _, path := range []string{corpus.Files()[0].Path(t), golang, build(t, "g++ -g -O2 $S/names.cc -o prog")} {
		s := open(t, path, symbols.Options{})
		addresses := s.seededAddresses(10_000)
		for addr := range uint64(0x1400) {
			addresses = append(addresses, addr)
		}
		want := s.everything(addresses)
		if err := s.BuildIndex(); err != nil {
			t.Fatal(err)
		}
		s.Release()
		for i, got := range s.everything(addresses) {
			if got != want[i] {
				t.Fatalf("%s: the index has\n%s\nand the file\n%s", path, got, want[i])
			}
		}
		if !s.UsesIndex() {
			t.Errorf("%s: the index was not used", path)
		}
	}
}

func TestIndexLife(t *testing.T) {
	t.Setenv("TRUESTACK_CACHE", t.TempDir())
	path := build(t, "gcc -g"+chainSources, "objcopy --only-keep-debug prog later", "cp later prog.debug",
		"objcopy --strip-debug --add-gnu-debuglink=prog.debug prog", "rm prog.debug")
	first := open(t, path, symbols.Options{})
	run := func(when string, lookups int, wantIndex bool) []string {
		t.Helper()
		s := open(t, path, symbols.Options{})
		answers := s.everything(s.seededAddresses(lookups))
		if s.UsesIndex() != wantIndex {
			t.Fatalf("%s: use of the index is %v", when, !wantIndex)
		}
		s.IndexIfItPays()
		return answers
	}
	const bulk = 10_000
	run("one lookup", 1, false)
	if _, err := os.Stat(first.indexPath()); err == nil {
		t.Error("a single lookup wrote to the cache")
	}
	run("first bulk", bulk, false)
	run("second bulk", bulk, false)
	poor := run("third bulk", bulk, true)

	if err := os.Rename(filepath.Join(filepath.Dir(path), "later"), path+".debug"); err != nil {
		t.Fatal(err)
	}
	rich := run("with a debug file", bulk, false)
	if slices.Equal(rich, poor) || !slices.Equal(run("rebuilt", bulk, true), rich) {
		t.Error("the debug file did not reach the index")
	}

	sound := readFile(t, first.indexPath())
	flipped := slices.Clone(sound)
	flipped[len(flipped)-20] ^= 1
	for _, damaged := range [][]byte{flipped, sound[:len(sound)/2]} {
		writeFile(t, first.indexPath(), damaged)
		if !slices.Equal(run("damaged", bulk, false), rich) || !slices.Equal(run("repaired", bulk, true), rich) {
			t.Error("damage changed the answers")
		}
	}

	var racers sync.WaitGroup
	for range 4 {
		s := open(t, path, symbols.Options{})
		racers.Go(func() {
			for range 3 {
				if err := s.BuildIndex(); err != nil {
					t.Error(err)
				}
				s.Release()
				if !slices.Equal(s.everything(s.seededAddresses(500)), rich[:500]) || !s.UsesIndex() {
					t.Error("a reader saw part of an index")
				}
			}
		})
	}
	racers.Wait()
}

func TestFewLookupsInACompressedFileEarnAnIndexInTime(t *testing.T) {
	t.Setenv("TRUESTACK_CACHE", t.TempDir())
	for run := 1; run <= 9; run++ {
		s := open(t, corpus.Files()[0].Path(t), symbols.Options{})
		s.everything(s.seededAddresses(20))
		if s.UsesIndex() != (run == 9) {
			t.Fatalf("in run %d, use of the index is %v", run, s.UsesIndex())
		}
		s.Release()
		s.IndexIfItPays()
	}
}

func TestCopiesOfABuildKeepTheirOwnIndexes(t *testing.T) {
	t.Setenv("TRUESTACK_CACHE", t.TempDir())
	path := build(t, "gcc -g"+chainSources, "cp prog copy", "touch -d yesterday copy")
	both := []*subject{open(t, path, symbols.Options{}), open(t, filepath.Join(filepath.Dir(path), "copy"), symbols.Options{})}
	for _, s := range both {
		if err := s.BuildIndex(); err != nil {
			t.Fatal(err)
		}
	}
	for _, s := range both {
		s.everything(s.seededAddresses(1))
		if !s.UsesIndex() {
			t.Errorf("%s has lost its index", s.file.Path)
		}
	}
}

func TestRepliesInBulkKeepTheOrderOfTheirRequests(t *testing.T) {
	path := corpus.Files()[0].Path(t)
	s := open(t, path, symbols.Options{})
	var requests, want []byte
	for i, addr := range s.seededAddresses(9000) {
		requests = fmt.Appendf(requests, "%#x\n", addr)
		want = protocol.AppendText(want, s.Table, addr)
		if i%4000 == 3999 {
			requests, want = append(requests, "a remark\n"...), append(want, "a remark\n"...)
		}
	}
	if got := testprog.Try(t, bytes.NewReader(requests), "symbolize", "-e", path); got.Stdout != string(want) {
		t.Errorf("the replies differ from those to one address at a time: %s", got.Stderr)
	}
}
