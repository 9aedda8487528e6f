package deflate

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func compress(t testing.TB, text []byte, level int) []byte {
	var stream bytes.Buffer
	w, err := flate.NewWriter(&stream, level)
	if err != nil {
		t.Fatal(err)
	}
	half := len(text) / 2
	_, _ = w.Write(text[:half])
	_ = w.Flush() // adds an empty stored block
	_, _ = w.Write(text[half:])
	_ = w.Close()
	return stream.Bytes()
}

// mixed returns text with matches of every length and distance, and bytes so rare that their codes are long.
func mixed(random *rand.Rand, size int) []byte {
	text := []byte{0}
	for len(text) < size {
		if random.IntN(3) == 0 {
			text = append(text, byte(random.ExpFloat64()*12))
			continue
		}
		distance := 1 + random.IntN(min(len(text), 1<<random.IntN(16)))
		for range random.IntN(1 << random.IntN(10)) {
			text = append(text, text[len(text)-distance])
		}
	}
	return text[:size]
}

func TestFillInSteps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, 20, 300, 5000, 1 << 20} {
		for _, level := range []int{flate.HuffmanOnly, flate.NoCompression, flate.BestSpeed, flate.DefaultCompression} {
			text := mixed(random, size)
			stream, out := compress(t, text, level), make([]byte, size)
			var d Decoder
			for done := 0; done < size; {
				end := done + 1 + random.IntN(1<<random.IntN(16))
				written, err := d.Fill(out, end, stream)
				if err != nil || written < min(end, size) || !bytes.Equal(out[done:written], text[done:written]) {
					t.Fatalf("%d bytes at level %d: asked for %d after %d, got %d, %v", size, level, end, done, written, err)
				}
				done = written
			}
			if !bytes.Equal(out, text) {
				t.Errorf("%d bytes at level %d: what was written has changed", size, level)
			}
		}
	}
}

func TestCutStreamGivesOnlyTrueBytes(t *testing.T) {
	text := mixed(rand.New(rand.NewPCG(3, 4)), 4000)
	for _, level := range []int{flate.NoCompression, flate.DefaultCompression} {
		stream := compress(t, text, level)
		for size := range len(stream) - 8 {
			out := make([]byte, len(text))
			written, err := new(Decoder).Fill(out, len(out), stream[:size])
			if !errors.Is(err, io.ErrUnexpectedEOF) || !bytes.Equal(out[:written], text[:written]) {
				t.Fatalf("level %d, cut at %d: %d bytes, %v", level, size, written, err)
			}
		}
	}
}

func TestStreamThatShrinksIsAnError(t *testing.T) {
	text := mixed(rand.New(rand.NewPCG(3, 4)), 200_000)
	stream, out := compress(t, text, flate.NoCompression), make([]byte, len(text))
	var d Decoder
	_, _ = d.Fill(out, 1, stream)
	if _, err := d.Fill(out, len(out), stream[:4]); err == nil {
		t.Error("there is no error")
	}
}

// FuzzFill holds the decoder to the standard library's, which may hold back a few bytes of a stream that is cut.
func FuzzFill(f *testing.F) {
	for _, size := range []int{12, 700, 3000} {
		text := mixed(rand.New(rand.NewPCG(5, 6)), size)
		for _, level := range []int{flate.HuffmanOnly, flate.NoCompression, flate.BestCompression} {
			f.Add(compress(f, text, level), uint16(size))
		}
	}
	f.Add([]byte{0x4b, 0x4c, 0x44, 0x02, 0x00}, uint16(12)) // with the fixed codes
	f.Add([]byte{0, 9, 0, 0xf6, 0xff, 1, 2}, uint16(2))     // a stored block is cut just where the room ends
	f.Fuzz(func(t *testing.T, stream []byte, size uint16) {
		want, got := make([]byte, size), make([]byte, size)
		n, theirs := io.ReadFull(flate.NewReader(bytes.NewReader(stream)), want)
		written, ours := new(Decoder).Fill(got, len(got), stream)
		if written < n || written > n && !errors.Is(theirs, io.ErrUnexpectedEOF) && !errors.Is(theirs, io.EOF) || !bytes.Equal(got[:n], want[:n]) {
			t.Fatalf("got %d bytes and %v, want %d and %v", written, ours, n, theirs)
		}
		if (ours == nil) != (written == len(got)) {
			t.Fatalf("got %d of %d bytes, and %v", written, size, ours)
		}
	})
}
