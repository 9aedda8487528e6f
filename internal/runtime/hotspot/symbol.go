package hotspot

import (
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

func (r *reader) poolSymbol(pool, index uint64) string {
	if index == 0 {
		return ""
	}
	return r.symbol(r.mem.Word(pool + r.layout.pool.size + index*wordSize))
}

// symbol returns "" for what is not text, as memory that has been reused mostly is not.
func (r *reader) symbol(addr uint64) string {
	const usualSize = 128
	data := r.mem.Peek(addr, usualSize)
	body, length := r.layout.symbolBody.offset, r.layout.symbolLength.in(data)
	text := wire.Slice(data, body, length)
	if text == nil {
		text = r.mem.Span(addr+body, addr+body+length)
	}
	name := joinSurrogates(text)
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return ""
	}
	return name
}

// joinSurrogates turns a class file's UTF-8, which encodes each half of a surrogate pair, into the real one.
func joinSurrogates(text []byte) string {
	const lead, pairLen = 0xed, 6
	half := func(b []byte) rune { return 0xd000 | rune(b[1]&0x3f)<<6 | rune(b[2]&0x3f) }
	var out strings.Builder
	out.Grow(len(text))
	for ; len(text) > 0; text = text[1:] {
		if text[0] == lead && len(text) >= pairLen && text[3] == lead {
			if joined := utf16.DecodeRune(half(text), half(text[3:])); joined != unicode.ReplacementChar {
				out.WriteRune(joined)
				text = text[pairLen-1:]
				continue
			}
		}
		out.WriteByte(text[0])
	}
	return out.String()
}
