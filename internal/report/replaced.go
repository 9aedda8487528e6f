package report

import (
	"os"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfdata"
	"github.com/truestack-dev/truestack/internal/format/mapped"
)

// sameInode leaves the device out, whose number changes with a boot, and on btrfs with who is asked.
// Inode numbers are reused, and repeat in each subvolume, but not with their generation.
func sameInode(a, b capture.FileID) bool {
	return a.Inode != 0 && a.Inode == b.Inode && (a.Generation == b.Generation || a.Generation == 0 || b.Generation == 0)
}

// replacements finds the mappings of a recording on this machine whose path led to another file as
// perf ended. It reads build IDs then, by path, so it gives them that other file's ID.
type replacements struct {
	rec   *perfdata.Recording
	ended time.Time // at the latest
	files map[string]*laterFile
}

// A laterFile is one that perf found at a path as it ended.
type laterFile struct {
	id      capture.FileID
	written time.Time
}

func newReplacements(rec *perfdata.Recording, ended time.Time) *replacements {
	return &replacements{rec: rec, ended: ended, files: map[string]*laterFile{}}
}

func (r *replacements) at(path string) *laterFile {
	file, known := r.files[path]
	if known {
		return file
	}
	host, _ := os.Hostname()
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() && host == r.rec.Host && !mapped.ChangeTime(info).After(r.ended) {
		file = &laterFile{idOf(path, info), info.ModTime()}
	}
	r.files[path] = file
	return file
}

// hold reports whether what was mapped at a time was not at its path by then.
func (r *replacements) hold(m capture.Mapping, at uint64) bool {
	if m.File.Inode == 0 || r.rec.LastSample == 0 {
		return false
	}
	file := r.at(capture.TrimDeleted(m.Path))
	if file == nil {
		return false
	}
	// perf's clock is tied to ours only by its end.
	mappedBy := r.ended.Add(-time.Duration(r.rec.LastSample - min(max(at, r.rec.FirstSample), r.rec.LastSample)))
	// Across devices, as below an overlay, one file can have two inode numbers.
	comparable := m.File.Inode == file.id.Inode || m.File.Major == file.id.Major && m.File.Minor == file.id.Minor
	isAnother := comparable && !sameInode(m.File, file.id) || m.Path != capture.TrimDeleted(m.Path)
	return file.written.After(mappedBy) || isAnother
}
