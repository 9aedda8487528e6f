// Package sourcefile finds the text that some code was made from, and says if it may not be that.
package sourcefile

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/symbols/debuginfod"
)

const maxSize = 16 << 20

// Places say where files may have moved.
type Places struct {
	Moves []Move
	Dirs  []string // each may hold a file under any end of its path
	Root  string   // a copy of the recorded machine's root, or ""
	Warn  func(error)
}

// A Move says that what was below one folder is now below another.
type Move struct{ Old, New string }

// Wanted is what is known of a file.
type Wanted struct {
	Path        string
	BuildID     string // of the code, or ""
	Checksum    [md5.Size]byte
	HasChecksum bool
	// Before is a time by which the file had its text, or zero, and BeforeWhat says what happened then.
	Before     time.Time
	BeforeWhat string
}

// A File is the answer to a search.
type File struct {
	Path  string
	Lines []string // none if it was not found
	Doubt string   // empty if nothing speaks against it
}

// Find takes the first file that nothing speaks against, or else the first that it can read.
func (p *Places) Find(w Wanted) File {
	moved, others := p.moved(w.Path), p.others(w.Path)
	// A folder may hold another file of that name, so the one that is still in place and unchanged comes first.
	if file, exists := read(p.Root+w.Path, w); exists && file.Doubt == "" && len(moved) == 0 {
		return file
	}
	best := File{Doubt: "it was not found; --source-dir or --source-map OLD=NEW says where it has moved"}
	for _, candidate := range slices.Concat(moved, others) {
		file, exists := read(candidate, w)
		switch {
		case !exists:
		case file.Doubt == "":
			return file
		case best.Lines == nil:
			best = file
		}
		// With only its age against it, the file that the user has pointed to is better than any other.
		if best.Lines != nil && !w.HasChecksum {
			break
		}
	}
	w.Before = time.Time{} // a server has it by the build's ID, and a download is always new
	if file, exists := read(p.download(w), w); exists && (file.Doubt == "" || best.Lines == nil) {
		return file
	}
	return best
}

func (p *Places) moved(file string) (paths []string) {
	clean := path.Clean(file)
	for _, move := range p.Moves {
		old := strings.TrimSuffix(path.Clean(move.Old), "/")
		if rest, isBelow := strings.CutPrefix(clean+"/", old+"/"); isBelow {
			paths = append(paths, filepath.Join(move.New, rest))
		} else if old == "." && !path.IsAbs(clean) {
			paths = append(paths, filepath.Join(move.New, clean))
		}
	}
	return paths
}

func (p *Places) others(file string) (paths []string) {
	clean := path.Clean(file)
	for rest := strings.TrimPrefix(clean, "/"); rest != ""; {
		for _, dir := range p.Dirs {
			paths = append(paths, filepath.Join(dir, rest))
		}
		_, rest, _ = strings.Cut(rest, "/")
	}
	if p.Root != "" {
		paths = append(paths, filepath.Join(p.Root, clean))
	}
	return append(paths, file)
}

// download returns "" if no server has the file.
func (p *Places) download(w Wanted) string {
	client := debuginfod.FromEnvironment(p.Warn)
	if _, err := hex.DecodeString(w.BuildID); client == nil || err != nil || w.BuildID == "" {
		return ""
	}
	client.MaxSize = min(client.MaxSize, maxSize)
	found, err := client.FetchSource(w.BuildID, path.Join("/", w.Path))
	if err != nil {
		p.Warn(err)
	}
	return found
}

func read(path string, w Wanted) (file File, exists bool) {
	// A profile can name anything, and opening a FIFO or a device may never end.
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return File{}, false
	}
	data, err := readAll(path, info.Size())
	if err != nil {
		return File{Path: path, Doubt: err.Error()}, true
	}
	unix := bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	text := strings.TrimPrefix(strings.TrimSuffix(string(unix), "\n"), "\ufeff")
	file = File{Path: path, Lines: strings.Split(text, "\n")}
	switch {
	case w.HasChecksum && md5.Sum(data) != w.Checksum && md5.Sum(unix) != w.Checksum:
		file.Doubt = "it differs from the file that was compiled, by DWARF's checksum, so the lines may be wrong"
	case !w.HasChecksum && !w.Before.IsZero() && info.ModTime().After(w.Before):
		file.Doubt = fmt.Sprintf("it is newer than %s, so the lines may be wrong", w.BeforeWhat)
	}
	return file, true
}

func readAll(path string, size int64) ([]byte, error) {
	if size > maxSize {
		return nil, errors.New("it is larger than 16 MiB")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}
