package perfmap_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/perfmap"
)

func TestLongLines(t *testing.T) {
	const numbers = "20 8 "
	cut := strings.Repeat("x", 4<<10-len(numbers))
	for length, want := range map[int][]string{
		5 << 10:  {"before", cut, "after"},
		15 << 20: {"before", cut, "after"},
		17 << 20: {"before"},
	} {
		var names []string
		file := strings.NewReader("10 8 before\n" + numbers + strings.Repeat("x", length) + "\n30 8 after\n")
		err := perfmap.NewReader(file).Read(func(e perfmap.Entry) bool {
			names = append(names, e.Name)
			return true
		})
		if !slices.Equal(names, want) || (err == nil) != slices.Contains(want, "after") {
			t.Errorf("a name of %d bytes gives %.10q and %v", length, names, err)
		}
	}
}
