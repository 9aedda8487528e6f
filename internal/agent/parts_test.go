//go:build linux

package agent

import (
	"bytes"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"
)

func TestRequestPastTheLimitIsTakenForDamage(t *testing.T) {
	var huge bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&huge, gzip.BestSpeed)
	mebibyte := make([]byte, 1<<20)
	for range 1025 {
		_, _ = zipped.Write(mebibyte) // a buffer takes everything
	}
	_ = zipped.Close()
	small := joinParts([][]byte{mebibyte})
	parts, damage := splitParts(slices.Concat(small, huge.Bytes(), small))
	if len(parts) != 1 || !bytes.Equal(parts[0], small) || damage == nil {
		t.Errorf("it gives %d parts, and the damage %v", len(parts), damage)
	}
}
