package source

import (
	"bytes"
	"testing"
)

func TestEveryUnprintableByteIsNoticed(t *testing.T) {
	for size := 1; size <= 25; size++ {
		for at := range size {
			for c := range 256 {
				text := bytes.Repeat([]byte("a"), size)
				text[at] = byte(c)
				if want := ' ' <= c && c <= '~'; isPrintable(string(text)) != want {
					t.Fatalf("isPrintable(%q) is %v", text, !want)
				}
			}
		}
	}
}
