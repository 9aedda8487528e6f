package testprog

import (
	"flag"
	"testing"
)

// Full is set by the Makefile's targets for long runs.
var Full = flag.Bool("full", false, "run every case, at its full length")

// Scaled returns the size of a test: the long one under [Full].
func Scaled(short, long int) int {
	if *Full {
		return long
	}
	return short
}

// Until records for longer and longer, starting at so many seconds, since a busy machine gives few samples in a given time.
func Until(t testing.TB, seconds float64, enough func(Folded) bool, record func(seconds float64) Folded) Folded {
	t.Helper()
	const longest = 60
	for {
		stacks := record(seconds)
		if enough(stacks) {
			return stacks
		}
		if seconds == longest {
			t.Fatalf("there were never enough samples:%v", stacks)
		}
		seconds = min(longest, seconds*stretch(stacks, enough))
	}
}

// stretch returns how many times as long a recording must be to have enough, with some to spare.
func stretch(stacks Folded, enough func(Folded) bool) float64 {
	const spare, unknown = 1.25, 3
	for factor := 0.5; factor < 5; factor *= 1.2 {
		stretched := Folded{}
		for stack, count := range stacks {
			stretched[stack] = int(float64(count) * factor)
		}
		if enough(stretched) {
			return factor * spare
		}
	}
	return unknown
}
