package symbols

import (
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
)

// Files opens the tables of files on demand, each once. It is not safe for concurrent use.
type Files struct {
	Options Options
	opened  map[string]openResult
	retired []*Table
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
		file, result.err = elf.Open(path)
		if result.err == nil {
			result.table = New(file, f.Options)
		}
		f.remember(path, result)
	}
	return result.table, result.err
}

// OpenCurrent is Open for a path at which another file may have been put since.
func (f *Files) OpenCurrent(path string) (*Table, error) {
	if old := f.opened[path].table; old == nil {
		delete(f.opened, path)
	} else if old.IsReplaced() {
		delete(f.opened, path)
		old.Release() // whoever asked for it by its build ID may still use it
		f.retired = append(f.retired, old)
	}
	return f.Open(path)
}

// IsReplaced reports whether the table's path now leads to other contents. A file that is gone has no successor.
func (t *Table) IsReplaced() bool {
	now, err := os.Stat(t.file.Path)
	return err == nil && (!os.SameFile(now, t.file.Info()) || t.file.Changed())
}

// Failed reports whether any lookup went unanswered because its file changed under it.
func (f *Files) Failed() bool {
	return slices.ContainsFunc(f.tables(), (*Table).hasFailed)
}

func (f *Files) tables() []*Table {
	tables := slices.Clone(f.retired)
	for _, result := range f.opened {
		if result.table != nil && !slices.Contains(tables, result.table) {
			tables = append(tables, result.table)
		}
	}
	return tables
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
	for _, t := range f.tables() {
		t.IndexIfItPays()
		t.Close()
		_ = t.file.Close()
	}
	f.opened, f.retired = nil, nil
}
