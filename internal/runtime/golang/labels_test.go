package golang

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/labels"
)

// readSlice lays pairs out as Go 1.24 does, and reads them back.
func readSlice(pairs []labels.Pair) labels.Set {
	const header = 16
	memory, _ := binary.Append(nil, binary.LittleEndian, []uint64{header, uint64(len(pairs))})
	texts := ""
	for _, pair := range pairs {
		for _, text := range []string{pair.Key, pair.Value} {
			addr := header + 2*stringSize*len(pairs) + len(texts)
			memory, _ = binary.Append(memory, binary.LittleEndian, []uint64{uint64(addr), uint64(len(text))})
			texts += text
		}
	}
	memory = append(memory, texts...)
	r := instance{labels: labelLayout{isSlice: true}}
	return r.readLabels(0, func(addr, size uint64) []byte { return memory[addr : addr+size] })
}

func TestLabelsPastTheirLimits(t *testing.T) {
	var pairs []labels.Pair
	for i := range mostLabels + 1 {
		pairs = append(pairs, labels.Pair{Key: fmt.Sprint("key", i), Value: "value"})
	}
	if got := readSlice(pairs[:mostLabels]); got != labels.Of(pairs[:mostLabels]) {
		t.Errorf("the most labels give %v", got)
	}
	if got := readSlice(pairs); got != unreadLabels {
		t.Errorf("one more gives %v", got)
	}
	longest := strings.Repeat("x", longestLabel)
	if got := readSlice([]labels.Pair{{Key: longest, Value: longest + "y"}}); got != labels.Of([]labels.Pair{{Key: longest, Value: longest + "…"}}) {
		t.Errorf("a long value gives %v", got)
	}
}

// emptyG is the code of a program whose type of a goroutine has shrunk to a word.
type emptyG struct{ dialect }

const emptyGAt = 8

func (emptyG) addressesUsedBy(string) []uint64 { return []uint64{emptyGAt} }

func TestSeekingLabelsLeavesAPreparedLayoutAlone(t *testing.T) {
	const kindStruct, fieldsAt, nameAt, preparedSize = 25 << 56, 80, 104, 400
	memory, _ := binary.Append(make([]byte, emptyGAt), binary.LittleEndian, []uint64{8, 0, kindStruct, 0, 0, 0, 0, fieldsAt, 1, nameAt, 1, 0})
	memory = append(memory, "\x00\x04goid and padding"...)
	r := instance{program: &program{dialect: emptyG{}, setsLabels: func() bool { return true }}, memory: reader{bytes.NewReader(memory)}}
	r.prepared = true
	r.g.size = preparedSize
	if isFinal := r.findLabels(); !isFinal || r.g.size != preparedSize {
		t.Errorf("final is %v, and a g has %d bytes, want true and %d", isFinal, r.g.size, preparedSize)
	}
}
