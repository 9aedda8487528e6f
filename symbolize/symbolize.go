// Package symbolize turns the addresses of an ELF file into source frames, with every inlined call.
//
// A [File] is a [stack.SymbolSource]. A runtime names its own code by implementing that interface,
// and may return several frames for one address.
package symbolize

import (
	"errors"
	"sync"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/stack"
)

// Options say where to find debug data. The zero value searches beside the file, /usr/lib/debug,
// and the servers in DEBUGINFOD_URLS if that is set.
type Options struct {
	// DebugDirs are searched first.
	DebugDirs []string
	// Warn hears of debug data that is damaged, missing in part, or from another build. It must not
	// call the File.
	Warn func(error)
}

// A File names the code of a program or library. It is safe for concurrent use.
type File struct {
	table   *symbols.Table
	buildID string
	close   func() error
}

// Open opens an ELF file. Its debug data is found and read as lookups need it.
func Open(path string, opts Options) (*File, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	var buildID string
	if err := mapped.Guard(func() { buildID = file.BuildID() }); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	table := symbols.New(file, symbols.Options{DebugDirs: opts.DebugDirs, Warn: opts.Warn, Quiet: true})
	return &File{table: table, buildID: buildID, close: sync.OnceValue(func() error {
		table.Close()
		return file.Close()
	})}, nil
}

// Symbols returns the calls in progress at an address, innermost first, or nil if it has no name.
// The address is the file's own, from before loading. For a return address, pass one less.
// The token is ignored.
func (f *File) Symbols(addr, token uint64) []stack.Symbol { return f.table.Symbols(addr, token) }

// BuildID returns the file's in lower-case hex, or "" if it has none. A frame has that of its module.
func (f *File) BuildID() string { return f.buildID }

// Close releases the file. The symbols that it returned stay valid, and later lookups find nothing.
func (f *File) Close() error { return f.close() }
