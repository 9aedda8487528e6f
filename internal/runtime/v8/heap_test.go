package v8

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"unicode/utf16"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// An image is a heap that a test lays out. Its addresses are its offsets.
type image struct{ data []byte }

// object adds one, with a map of its own, and returns its tagged pointer.
func (m *image) object(kind uint16, fields []byte) uint64 {
	itsMap := uint64(len(m.data)) + pointerTag
	m.data = append(m.data, make([]byte, 2*word)...)
	binary.LittleEndian.PutUint16(m.data[len(m.data)-2*word+mapType:], kind)
	pointer := uint64(len(m.data)) + pointerTag
	m.data = binary.LittleEndian.AppendUint64(m.data, itsMap)
	m.data = append(m.data, fields...)
	m.data = append(m.data, make([]byte, 4*word-len(fields)%word)...)
	return pointer
}

func words(values ...uint64) (data []byte) {
	for _, value := range values {
		data = binary.LittleEndian.AppendUint64(data, value)
	}
	return data
}

func (m *image) latin1(text string) uint64 {
	return m.object(sequential|oneByte, append(words(uint64(len(text))<<32), text...))
}

func (m *image) wide(text string) uint64 {
	units := utf16.Encode([]rune(text))
	data, _ := binary.Append(words(uint64(len(units))<<32), binary.LittleEndian, units)
	return m.object(sequential, data)
}

func (m *image) indirect(form uint16, length, first, second uint64) uint64 {
	return m.object(form, words(length<<32, first, second))
}

func (m *image) reader() *reader {
	return &reader{heap: heap{Memory: vm.Memory{ReaderAt: bytes.NewReader(m.data)}, types: map[uint64]uint16{}}}
}

func TestEveryFormOfString(t *testing.T) {
	var m image
	joined := m.indirect(cons, 8, m.latin1("caf\xe9 "), m.wide("😀!"))
	strings := map[uint64]string{
		m.latin1(""):                         "",
		joined:                               "café 😀!",
		m.indirect(thinString, 8, joined, 0): "café 😀!",
		m.indirect(sliced, 4, joined, 3<<32): "é 😀",
		m.indirect(cons, 10, m.latin1("a "), joined): "a café 😀!",
	}
	for pointer, want := range strings {
		if got, ok := m.reader().text(pointer); !ok || got != want {
			t.Errorf("got %q (%v), want %q", got, ok, want)
		}
	}
}

func TestWhatIsNoStringGivesNoName(t *testing.T) {
	var m image
	itself := m.indirect(thinString, 3, 0, 0)
	binary.LittleEndian.PutUint64(m.data[itself-pointerTag+stringData:], itself)
	for name, pointer := range map[string]uint64{
		"a cycle":          itself,
		"a number":         42 << 32,
		"unmapped":         1<<40 + pointerTag,
		"another type":     m.object(firstNonString, words(3<<32, 0)),
		"a slice too late": m.indirect(sliced, 1, m.latin1("abc"), 4<<32),
		"half a pair":      m.indirect(cons, 6, m.latin1("abc"), 1<<40+pointerTag),
		"past the memory":  m.object(sequential|oneByte, words(4000<<32)),
	} {
		if got, ok := m.reader().text(pointer); ok || got != "" {
			t.Errorf("%s gives %q (%v)", name, got, ok)
		}
	}
}

// The line terminators are those of ECMAScript, and positions count UTF-16 units.
func TestLineStarts(t *testing.T) {
	var m image
	for pointer, want := range map[uint64][]int32{
		m.latin1("no end"):                                      {},
		m.latin1("a\nbc\n\nd"):                                  {2, 5, 6},
		m.latin1("a\r\nb\rc\n"):                                 {3, 5, 7},
		m.wide("😀\u2028b\u2029"):                                {3, 5},
		m.indirect(cons, 5, m.latin1("a\r"), m.latin1("\nb\n")): {3, 5},
	} {
		if got := m.reader().lineStarts(pointer); got == nil || !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestPositionsGiveLinesAndColumns(t *testing.T) {
	s := &source{name: "f", start: 4, script: &script{name: "a.js", firstLine: 100, lineStarts: []int32{4, 10}}}
	var table []byte
	// Each entry is a step in the code, which is negative inside a statement, and a move in twice the position.
	// The first step is from -1.
	for _, entry := range [][2]int64{{1, 2 * (5 + 1)}, {-3 - 1, 2 * 7}, {200, 2 * -9}} {
		table = binary.AppendVarint(binary.AppendVarint(table, entry[0]), entry[1])
	}
	f := &function{source: s, positions: table}
	for offset, want := range map[int64][2]int{noPosition: {0, 0}, 0: {102, 2}, 2: {102, 2}, 3: {103, 3}, 202: {103, 3}, 203: {101, 4}} {
		if got := f.at(offset); [2]int{got.Line, got.Column} != want || got.StartLine != 102 {
			t.Errorf("offset %d gives %+v, want %v", offset, got, want)
		}
	}
}

func TestScriptEqualsItsFile(t *testing.T) {
	var m image
	// The pair of surrogates straddles two chunks.
	long := string(bytes.Repeat([]byte("a"), 32<<10-1)) + "😀é"
	for i, c := range []struct {
		running uint64
		file    string
		want    bool
	}{
		{m.latin1("caf\xe9"), "café", true},
		{m.latin1("abc"), "\ufeffabc", true},
		{m.wide("\ufeffabc"), "\ufeffabc", true},
		{m.wide("\ufeffabc"), "abc", true},
		{m.wide(long), long, true},
		{m.latin1(""), "", true},
		{m.indirect(cons, 3, m.latin1("a"), m.wide("😀")), "a😀", true},
		{m.wide(long), long + "\n", false},
		{m.wide(long + "\n"), long, false},
		{m.wide("\ufeffabcd"), "abc", false},
		{m.latin1("abc"), "abd", false},
		{m.latin1("a"), "", false},
		{m.wide("😀"), "😁", false},
		{0, "", false},
	} {
		if got := m.reader().equalsFile(c.running, []byte(c.file)); got != c.want {
			t.Errorf("case %d gives %t", i, got)
		}
	}
}

func TestSourcePastTheLimitHasNoLines(t *testing.T) {
	const lineLength, limit = 1 << 20, 1<<28 - 1
	var m image
	text := m.latin1(string(bytes.Repeat([]byte("a"), lineLength-1)) + "\n")
	for length := uint64(2 * lineLength); length <= 2*(limit+1); length *= 2 {
		text = m.indirect(cons, length, text, text)
	}
	for length, want := range map[uint64]int{limit: 2, limit + 1: 0} {
		start := m.indirect(sliced, length, text, 0)
		s := script{lineStarts: m.reader().lineStarts(start)}
		if line, _ := s.locate(lineLength); line != want {
			t.Errorf("a source of %d characters gives line %d, want %d", length, line, want)
		}
	}
}
