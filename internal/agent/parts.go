//go:build linux

package agent

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

// joinParts returns a spool file: a gzip member for each request of an interval.
func joinParts(requests [][]byte) []byte {
	var file bytes.Buffer
	zipped := gzip.NewWriter(&file)
	for _, request := range requests {
		zipped.Reset(&file)
		_, _ = zipped.Write(request) // a buffer takes everything
		_ = zipped.Close()
	}
	return file.Bytes()
}

// splitParts returns the members of a spool file that are whole, still compressed, and what is wrong
// with the rest.
func splitParts(file []byte) (parts [][]byte, damage error) {
	const largestPart = 1 << 30
	rest := bytes.NewReader(file)
	var member gzip.Reader
	for len(parts) == 0 || rest.Len() > 0 {
		start := len(file) - rest.Len()
		if err := member.Reset(rest); err != nil {
			return parts, err
		}
		member.Multistream(false)
		size, err := io.Copy(io.Discard, io.LimitReader(&member, largestPart))
		if err != nil {
			return parts, err
		}
		if size == 0 || size == largestPart {
			return parts, errors.New("no request has that size")
		}
		parts = append(parts, file[start:len(file)-rest.Len()])
	}
	return parts, nil
}
