package golang

import (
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
