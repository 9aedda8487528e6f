package symbols_test

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/protocol"
)

// addressesIn returns lines with seeded addresses in a file's code, and a few far outside.
func addressesIn(t *testing.T, path, prefix string, count int) string {
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, random := file.Section(".text"), rand.New(rand.NewPCG(1, uint64(count)))
	var lines strings.Builder
	for i := range count {
		addr := text.Addr + random.Uint64N(text.Size)
		if i%5000 == 4999 {
			addr = 1<<64 - 1
		}
		fmt.Fprintf(&lines, "%s%#x\n", prefix, addr)
	}
	return lines.String()
}

func TestRequestsInBulkGetTheRepliesOfSingleOnes(t *testing.T) {
	one := build(t, "gcc -g -gz=zlib"+chainSources)
	other := build(t, "clang-19 -g -gz=zstd"+chainSources)
	mixed := addressesIn(t, one, one+" ", 9000) + "DATA " + one + " 0x4000\nnonsense\n" +
		addressesIn(t, other, other+" ", 3000) + addressesIn(t, one, one+" ", 2000) + one + " 0x1150"
	standIn := func(args ...string) func(io.Reader, io.Writer) error {
		return func(in io.Reader, out io.Writer) error {
			return protocol.Run(protocol.LLVMSymbolizer, args, in, out, func(err error) { t.Log(err) })
		}
	}
	own := func(in io.Reader, out io.Writer) error {
		var files symbols.Files
		defer files.Close()
		table, err := files.Open(one)
		if err != nil {
			return err
		}
		filter := func(out, line []byte) []byte { return append(out, line...) }
		return protocol.AnswerListOrLog(in, out, protocol.Stream{Table: table, Describe: protocol.AppendText, Filter: filter})
	}
	for name, test := range map[string]struct {
		requests string
		answer   func(io.Reader, io.Writer) error
	}{
		"LLVM": {mixed, standIn()},
		"JSON": {mixed, standIn("--output-style=JSON")},
		"own":  {addressesIn(t, one, "", 6000) + "a remark\n" + addressesIn(t, one, "", 6000), own},
	} {
		var bulk, single bytes.Buffer
		t.Setenv("TRUESTACK_CACHE", t.TempDir())
		if err := test.answer(strings.NewReader(test.requests), &bulk); err != nil {
			t.Fatal(err)
		}
		if err := test.answer(iotest.OneByteReader(strings.NewReader(test.requests)), &single); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(bulk.Bytes(), single.Bytes()) || strings.Count(bulk.String(), "chain.c") < 1000 {
			t.Errorf("%s: %d bytes in bulk differ from %d, or have no lines:\n%.300s", name, bulk.Len(), single.Len(), &bulk)
		}
	}
}

// If replies were held back for the rest of the last line, this would wait for ever.
func TestBulkThatEndsInHalfALineIsAnswered(t *testing.T) {
	const count = 20_000
	path := build(t, "gcc -g"+chainSources)
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	t.Setenv("TRUESTACK_CACHE", t.TempDir())
	go func() {
		out.CloseWithError(protocol.Run(protocol.LLVMSymbolizer, []string{"--output-style=JSON", "-e", path}, in, out, func(error) {}))
	}()
	text := addressesIn(t, path, "", count) + "0x11"
	go func() { _, _ = io.WriteString(requests, text) }()
	lines, got := bufio.NewScanner(replies), 0
	for lines.Scan() {
		got++
		if got == count {
			_ = requests.Close()
		}
	}
	if got != count+1 || lines.Err() != nil {
		t.Errorf("%d replies, and %v", got, lines.Err())
	}
}

// A remover is the end of an input, at which a file is deleted.
type remover string

func (path remover) Read([]byte) (int, error) { return 0, cmp.Or(os.Remove(string(path)), io.EOF) }

func TestBulkKeepsItsLinesWhenTheDebugFileIsDeleted(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	path := build(t, "gcc -g"+chainSources, "objcopy --only-keep-debug prog prog.debug", "objcopy --strip-debug --add-gnu-debuglink=prog.debug prog")
	first, bulk := addressesIn(t, path, "", 100), addressesIn(t, path, "", 1500)
	answer := func(between io.Reader) string {
		t.Setenv("TRUESTACK_CACHE", t.TempDir())
		var out strings.Builder
		in := io.MultiReader(strings.NewReader(first), between, strings.NewReader(bulk))
		if err := protocol.Run(protocol.LLVMSymbolizer, []string{"-e", path}, in, &out, func(err error) { t.Error(err) }); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	want := answer(strings.NewReader(""))
	got := answer(remover(path + ".debug"))
	if got != want || !strings.Contains(want, "chain.c:") {
		t.Errorf("%d replies have no line, want %d", strings.Count(got, "??:0"), strings.Count(want, "??:0"))
	}
}
