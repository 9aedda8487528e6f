// Package labels holds what a program says that it is doing, as Go's pprof labels do.
package labels

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
)

// A Pair is one label.
type Pair struct{ Key, Value string }

// A Set has at most one value for each key. Equal sets compare equal, and the zero Set is empty.
type Set struct{ packed string }

// Of reorders the pairs. Of several with one key, the first counts.
func Of(pairs []Pair) Set {
	slices.SortStableFunc(pairs, func(a, b Pair) int { return cmp.Compare(a.Key, b.Key) })
	var packed []byte
	for _, pair := range slices.CompactFunc(pairs, func(a, b Pair) bool { return a.Key == b.Key }) {
		for _, text := range []string{pair.Key, pair.Value} {
			packed = binary.LittleEndian.AppendUint32(packed, uint32(len(text)))
			packed = append(packed, text...)
		}
	}
	return Set{string(packed)}
}

// IsEmpty reports whether there is no label.
func (s Set) IsEmpty() bool { return s.packed == "" }

// All yields each key with its value, in the order of the keys.
func (s Set) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for rest := s.packed; rest != ""; {
			var key, value string
			key, rest = cut(rest)
			value, rest = cut(rest)
			if !yield(key, value) {
				return
			}
		}
	}
}

func cut(packed string) (text, rest string) {
	const lengthSize = 4
	end := lengthSize + int(binary.LittleEndian.Uint32([]byte(packed[:lengthSize])))
	return packed[lengthSize:end], packed[end:]
}

// Get returns the value of a key.
func (s Set) Get(key string) (value string, ok bool) {
	for each, value := range s.All() {
		if each == key {
			return value, true
		}
	}
	return "", false
}

// With returns the set with one more label, or with another value for a key that it has.
func (s Set) With(pair Pair) Set {
	pairs := []Pair{pair}
	for key, value := range s.All() {
		pairs = append(pairs, Pair{key, value})
	}
	return Of(pairs)
}
