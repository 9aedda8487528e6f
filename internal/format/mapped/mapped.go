// Package mapped maps untrusted files into memory, so that only the pages that are used get read.
package mapped

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
)

// ErrShrunk reports that a file was cut short while it was mapped.
var ErrShrunk = errors.New("the file shrank while it was being read")

var errNotRegular = errors.New("it is not a regular file")

// A File is a regular file, mapped read-only.
type File struct {
	Data []byte
	file *os.File
	info fs.FileInfo
}

// Open maps the file at path. It refuses FIFOs and devices without waiting for them.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return Map(file)
}

// Map maps an open file, and owns it from then on, even if it fails.
func Map(file *os.File) (*File, error) {
	f := &File{file: file}
	var err error
	f.info, err = file.Stat()
	if err == nil && !f.info.Mode().IsRegular() {
		err = errNotRegular
	}
	if err == nil && f.info.Size() > 0 {
		f.Data, err = mapWhole(file, f.info.Size())
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("cannot read %s: %w", file.Name(), err)
	}
	return f, nil
}

// Info describes the file as it was when it was mapped.
func (f *File) Info() fs.FileInfo { return f.info }

// Changed reports whether the file has been written since it was mapped. The mapping then shows
// the new bytes.
func (f *File) Changed() bool {
	now, err := f.file.Stat()
	return err != nil || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime())
}

// Close unmaps the file. No slice of Data may be used afterwards.
func (f *File) Close() error {
	var err error
	if f.Data != nil {
		err = Release(f.Data)
		f.Data = nil
	}
	return errors.Join(err, f.file.Close())
}

// Guard runs read, and returns [ErrShrunk] if it touches a mapped page that its file no longer has.
// It covers only the calling goroutine.
func Guard(read func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		problem := recover()
		if _, isFault := problem.(interface{ Addr() uintptr }); isFault {
			err = ErrShrunk
		} else if problem != nil {
			panic(problem)
		}
	}()
	read()
	return nil
}
