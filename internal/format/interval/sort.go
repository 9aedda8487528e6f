package interval

import (
	"cmp"
	"math/bits"
	"slices"
)

func compare(a, b Range) int {
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Compare(b.ID, a.ID)
}

// sortRanges first spreads a long list over buckets by address. Symbol tables are long and in no
// order, and sorting one by comparison alone is most of what a single lookup costs.
func sortRanges(ranges []Range) {
	const long, bucketBits = 512, 10
	if len(ranges) < long || slices.IsSortedFunc(ranges, compare) {
		slices.SortFunc(ranges, compare)
		return
	}
	low, high := ranges[0].Start, ranges[0].Start
	for i := range ranges {
		low, high = min(low, ranges[i].Start), max(high, ranges[i].Start)
	}
	if low == high {
		slices.SortFunc(ranges, compare)
		return
	}
	shift := max(bits.Len64(high-low)-bucketBits, 0)
	var next, end [1 << bucketBits]int32
	for i := range ranges {
		end[(ranges[i].Start-low)>>shift]++
	}
	for bucket := 1; bucket < len(end); bucket++ {
		next[bucket] = end[bucket-1]
		end[bucket] += end[bucket-1]
	}
	start := int32(0)
	for bucket := range end {
		for at := &next[bucket]; *at < end[bucket]; {
			home := &next[(ranges[*at].Start-low)>>shift]
			ranges[*at], ranges[*home] = ranges[*home], ranges[*at]
			*home++
		}
		sortRanges(ranges[start:end[bucket]])
		start = end[bucket]
	}
}
