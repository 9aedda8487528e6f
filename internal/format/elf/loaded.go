package elf

import "time"

// ParseLoaded parses an image that was put together from a process's memory, with each segment at
// its file offset. Section headers are not loaded, so whatever stands in their place is ignored.
func ParseLoaded(path string, data []byte) (*File, error) {
	f, err := Parse(path, data)
	if err == nil {
		f.Sections = nil
	}
	return f, err
}

// ModTime returns when the file was last written before it was opened, or zero for an image in memory.
func (f *File) ModTime() time.Time {
	if f.mapping == nil {
		return time.Time{}
	}
	return f.mapping.Info().ModTime()
}
