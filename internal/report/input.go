package report

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/truestack-dev/truestack/internal/input/spool"
)

// headSize is how much of a file its format is known by.
const headSize = 256 << 10

// An input is a file being read. As a reader it gives the content from the start, unzipped and
// without a byte order mark.
type input struct {
	*bufio.Reader
	Options
	name     string
	folder   string // that holds the file, or the current one
	head     []byte // valid until the first read
	file     *os.File
	seekable bool      // the file is a regular one, and holds the content as it is
	written  time.Time // zero for a pipe
	warnings []string  // for the profile
}

// warnOfSamples notes what the samples miss or may have wrong, which stays true wherever they go.
func (in *input) warnOfSamples(err error) { in.warnings = append(in.warnings, err.Error()) }

func open(path string, options Options) (in *input, err error) {
	in = &input{Options: options, name: nameOf(path), folder: filepath.Dir(path), file: os.Stdin}
	if path != Stdin {
		// "perf record --threads" writes a folder.
		if info, err := os.Stat(filepath.Join(path, "data")); err == nil && !info.IsDir() {
			path = filepath.Join(path, "data")
		}
		in.file, err = os.Open(path)
		if err != nil {
			return nil, err
		}
	}
	if err := in.unwrap(); err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *input) unwrap() error {
	info, err := in.file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return errors.New("it is a folder")
	}
	if err := in.readFrom(in.file); err != nil {
		return err
	}
	in.seekable = info.Mode().IsRegular()
	if in.seekable {
		in.written = info.ModTime()
	}
	if in.startsWith("\x1f\x8b") {
		unzipped, err := gzip.NewReader(in.Reader)
		if err == nil {
			err = in.readFrom(unzipped)
		}
		if err != nil {
			return err
		}
	}
	if in.startsWith("\xef\xbb\xbf") || in.startsWith("\xff\xfe") || in.startsWith("\xfe\xff") {
		return in.readFrom(transform.NewReader(in.Reader, unicode.BOMOverride(transform.Nop)))
	}
	return nil
}

func (in *input) startsWith(mark string) bool { return bytes.HasPrefix(in.head, []byte(mark)) }

func (in *input) readFrom(r io.Reader) (err error) {
	in.Reader, in.seekable = bufio.NewReaderSize(r, headSize), false
	in.head, err = in.Peek(headSize)
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is compressed and cut short; copy it again")
	}
	return err
}

// whole returns the content for reading in any order. It goes through the spool unless the file can serve.
func (in *input) whole(copied *spool.Spool) (*io.SectionReader, error) {
	if in.seekable {
		info, err := in.file.Stat()
		if err != nil {
			return nil, err
		}
		return io.NewSectionReader(in.file, 0, info.Size()), nil
	}
	if _, err := io.Copy(copied, in); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	return copied.Reader(), nil
}

func (in *input) close() {
	if in.file != os.Stdin {
		_ = in.file.Close() // it was only read
	}
}
