package limits_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// symbolize asks for the first address of a symbol.
func symbolize(t *testing.T, prog, symbol string) testprog.Result {
	t.Helper()
	return capped(t, 400, `truestack symbolize -e "$1" $(nm -D "$1" | sed -n "s/ T $2$//p")`, prog, symbol)
}

func withSection(t *testing.T, prog, name string, data []byte, flags ...string) string {
	t.Helper()
	out := prog + name
	testprog.Run(t, "", "objcopy", slices.Concat(flags, []string{"--add-section", name + "=" + testprog.WriteFile(t, "data", string(data)), prog, out})...)
	return out
}

// compressedAs makes a section claim to be a zstd stream of that size.
func compressedAs(t *testing.T, prog, name string, size uint64, stream []byte) string {
	t.Helper()
	header, _ := binary.Append(nil, binary.LittleEndian, elf.Chdr64{Type: uint32(elf.COMPRESS_ZSTD), Size: size, Addralign: 1})
	data := []byte(testprog.ReadFile(t, withSection(t, prog, name, append(header, stream...), "--remove-section", name)))
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	const tableOffset, entrySize, flagsOffset = 0x28, 64, 8
	entry := binary.LittleEndian.Uint64(data[tableOffset:]) + entrySize*uint64(slices.Index(file.Sections, file.Section(name)))
	binary.LittleEndian.PutUint64(data[entry+flagsOffset:], uint64(elf.SHF_COMPRESSED))
	return testprog.WriteFile(t, "prog", string(data))
}

func library(t *testing.T, source string, flags ...string) string {
	t.Helper()
	return testprog.Compile(t, "gcc", append(flags, "-shared", "-fPIC", testprog.WriteFile(t, "lib.c", source))...)
}

func TestDecompressedSize(t *testing.T) {
	prog := library(t, "int subject(void) { return 1; }", "-g")
	var zeros bytes.Buffer
	encoder, _ := zstd.NewWriter(&zeros, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if _, err := io.CopyN(encoder, endless(0), 64<<20); err != nil || encoder.Close() != nil {
		t.Fatal(err)
	}
	gibibyte := bytes.Repeat(zeros.Bytes(), 16)
	xz := func(size string) []byte {
		return []byte(testprog.Run(t, "", "sh", "-c", "head -c "+size+" /dev/zero | xz -0 -T1"))
	}
	// With no other table, a program is unwound by this one, which is inflated whole.
	waiter := testprog.Compile(t, "gcc", "-pthread", "-g", "-fno-asynchronous-unwind-tables", testprog.Testdata("limits", "deep.c"))
	waiter = compressedAs(t, waiter, ".debug_frame", 300<<20, append(gibibyte, make([]byte, 4<<20)...))
	if err := os.Chmod(waiter, 0o755); err != nil {
		t.Fatal(err)
	}
	wantLine(t, capped(t, 500, `truestack dump "$1"`, start(t, waiter, "3")), 0, "claims over 256 MiB")
	// The first block's header follows the file's own, and ends in its dictionary's size, padding and a checksum.
	greedy := xz("100")
	greedy[16] = 40
	binary.LittleEndian.PutUint32(greedy[20:], crc32.ChecksumIEEE(greedy[12:20]))
	for name, test := range map[string]struct{ prog, want string }{
		"5 GiB":            {compressedAs(t, prog, ".debug_info", 5<<30, bytes.Repeat(gibibyte, 5)), "over 4 GiB"},
		"1 GiB of nothing": {compressedAs(t, prog, ".debug_info", 1<<30, gibibyte), "over 100 times"},
		"MiniDebugInfo":    {withSection(t, prog, ".gnu_debugdata", xz("70M"), "--strip-all"), "over 64 MiB"},
		"its dictionary":   {withSection(t, library(t, "void subject(void) {}"), ".gnu_debugdata", greedy, "--strip-all"), "over 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			r := symbolize(t, test.prog, "subject")
			if first, _, _ := strings.Cut(r.Stderr, "\n"); r.Status != 0 || !strings.Contains(first, test.want) || !strings.Contains(r.Stdout, " subject") {
				t.Errorf("want the symbol and a warning with %q, got:\n%s%s", test.want, r.Stdout, r.Stderr)
			}
		})
	}
}

// handWritten is one unit of DWARF 4. Its function has some more attributes, holds some inlined calls,
// each inside the last, and is its own origin, so that links from it never end.
const handWritten = `
	.text
	.globl subject
	.type subject, @function
subject: .Lstart: ret
	.size subject, 1

	.section .debug_abbrev
	.byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0
	.byte 2, 0x2e, 1, 0x03, 0x08, 0x31, 0x13, 0x11, 0x01, 0x12, 0x0b
	.rept %d
	.byte 0x3f, 0x19
	.endr
	.byte 0, 0
	.byte 3, 0x1d, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x0b, 0, 0
	.byte 0

	.section .debug_info
.Lunit:	.long .Lend - .Lunit - 4
	.short 4
	.long 0
	.byte 8, 1
	.quad .Lstart
	.byte 1
.Lself:	.byte 2
	.asciz "subject"
	.long .Lself - .Lunit
	.quad .Lstart
	.byte 1
	.rept %[2]d
	.byte 3
	.asciz "inlined"
	.quad .Lstart
	.byte 1
	.endr
	.fill %[2]d + 2
.Lend:	.section .note.GNU-stack
`

func TestShapeOfDebugEntries(t *testing.T) {
	for name, test := range map[string]struct {
		attributes, nesting, frames int
		warning                     string
	}{
		"within the limits": {250, 1000, 1001, ""},
		"nested deeper":     {0, 1_000_000, 1, "nested over 1,024 deep"},
		"more attributes":   {260, 1, 1, "malformed"},
	} {
		t.Run(name, func(t *testing.T) {
			source := testprog.WriteFile(t, "lib.s", fmt.Sprintf(handWritten, test.attributes, test.nesting))
			r := symbolize(t, testprog.Compile(t, "gcc", "-shared", "-nostdlib", source), "subject")
			if strings.Count(r.Stdout, "\n") != test.frames || !strings.Contains(r.Stdout, " subject") || !strings.Contains(r.Stderr, test.warning) || test.warning == "" && r.Stderr != "" {
				t.Errorf("want %d frames and the warning %q, got:\n%.300s%s", test.frames, test.warning, r.Stdout, r.Stderr)
			}
		})
	}
}

func TestLineTableOfEntriesThatTakeNoBytes(t *testing.T) {
	const entries = 32 << 20
	header := binary.AppendUvarint([]byte{1, 1, 1, 0xfb, 14, 1, 0}, entries) // folders, with no columns
	table := binary.LittleEndian.AppendUint32([]byte{5, 0, 8, 0}, uint32(len(header)))
	table = slices.Concat(table, header, make([]byte, entries))
	section := append(binary.LittleEndian.AppendUint32(nil, uint32(len(table))), table...)
	stream := testprog.Run(t, "", "zstd", "-c", testprog.WriteFile(t, "table", string(section)))
	r := symbolize(t, compressedAs(t, library(t, "void subject(void) {}", "-g"), ".debug_line", uint64(len(section)), []byte(stream)), "subject")
	if !strings.Contains(r.Stdout, "subject") || !strings.Contains(r.Stderr, "line table") {
		t.Errorf("got:\n%s%s", r.Stdout, r.Stderr)
	}
}

func TestPipeBesideAProfileIsNotWaitedFor(t *testing.T) {
	const sample = `{"end": "complete", "frames": [{"pc": "0x10", "offset": "0x10", "kind": "kernel", "module": "[kernel]", "build_id": "abcdef"}]}`
	r := capped(t, 200, `mkdir -p .build-id/ab/cdef && mkfifo .build-id/ab/cdef/kallsyms && echo "$1" >a.jsonl && timeout 60 "$0" report a.jsonl --format folded`, sample)
	if !strings.HasSuffix(r.Stdout, " 1\n") {
		t.Errorf("got:\n%s%s", r.Stdout, r.Stderr)
	}
}

func TestLongRepliesAfterShortOnesAreNotAllHeld(t *testing.T) {
	prog := testprog.Compile(t, "gcc", "-shared", "-nostdlib", testprog.WriteFile(t, "lib.s", fmt.Sprintf(handWritten, 0, 1000)))
	r := capped(t, 200, `(yes 0x1 | head -n 256; yes 0x$(nm -D "$1" | cut -c1-16) | head -n 8000) >in; truestack symbolize -e "$1" <in | wc -l`, prog)
	if want := fmt.Sprintln(256 + 8000*1001); r.Stdout != want {
		t.Errorf("want %s lines, got %s%s", want, r.Stdout, r.Stderr)
	}
}

func TestNameThatStandsForGigabytes(t *testing.T) {
	// Each parameter is a pair of the type before it.
	name := []byte("_Z1f1PIiiE")
	for i := range 34 {
		name = fmt.Appendf(name, "S_IS%[1]c_S%[1]c_E", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i])
	}
	prog := library(t, `void f(void) asm("`+string(name)+`"); void f(void) {}`)
	r := capped(t, 400, `truestack symbolize --install-links . >/dev/null; capped ./addr2line -Cf -e "$1" "$2"`, prog, string(name))
	if r.Status != 0 || len(r.Stdout) > 70_000 || !strings.HasPrefix(r.Stdout, "f(P<int, int>, P<P<int, int>") {
		t.Errorf("got %d bytes: %.200s%s", len(r.Stdout), r.Stdout, r.Stderr)
	}
}

func TestVeryLongNameStaysMangled(t *testing.T) {
	for length, demangled := range map[int]bool{16_000: true, 17_000: false} {
		name := fmt.Sprintf("_Z%d%sv", length, strings.Repeat("f", length))
		if r := symbolize(t, library(t, `void f(void) asm("`+name+`"); void f(void) {}`), name); strings.Contains(r.Stdout, name) == demangled || len(r.Stdout) < length {
			t.Errorf("a name of %d bytes gives %.100s%s", length, r.Stdout, r.Stderr)
		}
	}
}
