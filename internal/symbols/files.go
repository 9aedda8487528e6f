package symbols

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
)

// Files opens the tables of files on demand, each once. It is not safe for concurrent use.
type Files struct {
	Options Options
	opened  map[string]openResult
}

type openResult struct {
	table *Table
	err   error
}

// Open returns the table of the file at path.
func (f *Files) Open(path string) (*Table, error) {
	result, known := f.opened[path]
	if !known {
		var file *elf.File
		if file, result.err = elf.Open(path); result.err == nil {
			result.table = New(file, f.Options)
		}
		f.remember(path, result)
	}
	return result.table, result.err
}

// OpenBuildID returns the table of the debug file with a build ID, which is in hex.
func (f *Files) OpenBuildID(id string) (*Table, error) {
	id = strings.ToLower(id)
	key := "\x00" + id // no path has a NUL
	result, known := f.opened[key]
	if known {
		return result.table, result.err
	}
	result.err = fmt.Errorf("no debug file has the build ID %s", id)
	if _, err := hex.DecodeString(id); err == nil {
		search := New(&elf.File{Path: "build ID " + id}, f.Options)
		defer search.Close()
		var path string
		if mapped.Guard(func() { path = search.finder.PathOfBuildID(id) }) == nil && path != "" {
			return f.alias(key, path)
		}
	}
	f.remember(key, result)
	return nil, result.err
}

func (f *Files) alias(key, path string) (*Table, error) {
	table, err := f.Open(path)
	f.remember(key, openResult{table, err})
	return table, err
}

func (f *Files) remember(key string, result openResult) {
	if f.opened == nil {
		f.opened = map[string]openResult{}
	}
	f.opened[key] = result
}

// Close builds the indexes that would pay, and closes every file.
func (f *Files) Close() {
	for _, result := range f.opened {
		if t := result.table; t != nil && !t.unusable {
			t.IndexIfItPays()
			t.Close()
			_ = t.file.Close()
		}
	}
	f.opened = nil
}
