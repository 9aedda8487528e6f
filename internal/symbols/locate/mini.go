package locate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"github.com/truestack-dev/truestack/internal/format/elf"
)

// Fedora's largest is a few megabytes.
const maxMiniSize = 64 << 20

var errMiniTooLarge = errors.New("it needs over 64 MiB")

// Mini returns the symbol table that Fedora and others keep, compressed, in .gnu_debugdata, or nil.
func (f *Finder) Mini() *elf.File {
	compressed := f.File.RawData(f.File.Section(".gnu_debugdata"))
	if compressed == nil {
		return nil
	}
	file, err := inflateMini(compressed)
	if err != nil {
		f.Warn(fmt.Errorf("cannot read the MiniDebugInfo of %s: %w", f.File.Path, err))
	}
	return file
}

func inflateMini(compressed []byte) (*elf.File, error) {
	if dictionaryBytes(compressed) > 4*maxMiniSize {
		return nil, errMiniTooLarge
	}
	stream, err := xz.ReaderConfig{DictCap: lzma.MinDictCap}.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(stream, maxMiniSize+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxMiniSize {
		return nil, errMiniTooLarge
	}
	return elf.Parse(".gnu_debugdata", data)
}

// dictionaryBytes sums what the headers of an xz file's blocks ask for. The decoder has no limit of
// its own, and allocates up to 4 GiB for each.
func dictionaryBytes(file []byte) (total int64) {
	for ; len(file) >= 8; file = file[4:] {
		// A header has its length in words, flags, a filter that ends in the size, padding and a checksum.
		end := 4 * int(file[0])
		if end == 0 || end+4 > len(file) || file[1]&0x3f != 0 || crc32.ChecksumIEEE(file[:end]) != binary.LittleEndian.Uint32(file[end:]) {
			continue
		}
		header := bytes.TrimRight(file[:end], "\x00")
		size, _ := lzma.DecodeDictCap(header[len(header)-1]) // the decoder refuses a bad one
		total += size
	}
	return total
}
