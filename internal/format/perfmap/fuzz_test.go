package perfmap_test

import (
	"bytes"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/perfmap"
)

func FuzzReader(f *testing.F) {
	f.Add([]byte("7f001000 40 JS:*parse a.js:1:2\r\n0x7F002000 0x10 stub\n\nffffffffffffffff 2 wraps\n3000 8 cut"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = perfmap.NewReader(bytes.NewReader(data)).Read(func(e perfmap.Entry) bool {
			if e.Addr+e.Size < e.Addr {
				t.Errorf("%+v wraps around", e)
			}
			return true
		})
	})
}
