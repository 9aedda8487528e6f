package interval

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSearchFindsWhatAScanDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 5, 500, 20_000} {
		for _, spread := range []uint64{1, 700, 1 << 20, 1 << 63} {
			ranges := make([]Range, count)
			for i := range ranges {
				start := random.Uint64N(spread) >> random.IntN(40) // crowded at the low end
				ranges[i] = Range{Start: start, End: start + random.Uint64N(64), ID: uint32(i)}
			}
			sorted := slices.SortedFunc(slices.Values(ranges), compare)
			set := NewSet(ranges)
			for _, r := range sorted[:min(count, 20)] {
				for _, addr := range []uint64{r.End, sorted[random.IntN(count)].Start} {
					var got, want []uint32
					for i := set.First(addr); i >= 0; i = set.Next(i, addr) {
						got = append(got, set[i].ID)
					}
					for _, other := range slices.Backward(sorted) {
						if other.Start <= addr && addr < other.End {
							want = append(want, other.ID)
						}
					}
					if !slices.Equal(got, want) {
						t.Fatalf("of %d ranges within %d, %d hold %#x, and the search meets %d or another order", count, spread, len(want), addr, len(got))
					}
				}
			}
		}
	}
}
