package atomicfile

import (
	"crypto/rand"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const tempPrefix, tempSuffix = ".truestack-", ".tmp"

// A temporary is a file that will replace another. It has no name until then, if its file system can do that.
type temporary struct {
	*os.File
	path string // that it has, or will have
}

// onDisk holds the paths of the temporary files that have a name.
var onDisk = struct {
	sync.Mutex
	paths map[string]bool
}{paths: map[string]bool{}}

func newTemporary(dir string, mode fs.FileMode) (temporary, error) {
	path := filepath.Join(dir, tempPrefix+rand.Text()+tempSuffix)
	if file, err := openUnnamed(dir, mode); err == nil {
		return temporary{file, path}, nil
	}
	onDisk.Lock()
	defer onDisk.Unlock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err == nil {
		onDisk.paths[path] = true
	}
	return temporary{file, path}, err
}

func (t temporary) replace(path string) error {
	if err := t.name(); err != nil {
		return err
	}
	if err := t.Close(); err != nil {
		return err
	}
	return os.Rename(t.path, path)
}

// name is needed because only a rename can replace a file.
func (t temporary) name() error {
	onDisk.Lock()
	defer onDisk.Unlock()
	if onDisk.paths[t.path] {
		return nil
	}
	onDisk.paths[t.path] = true
	return giveName(t.File, t.path)
}

// discard does no harm after replace.
func (t temporary) discard() {
	t.Close()
	onDisk.Lock()
	defer onDisk.Unlock()
	if onDisk.paths[t.path] {
		os.Remove(t.path)
		delete(onDisk.paths, t.path)
	}
}

// CleanUpOnInterrupt makes SIGINT, SIGTERM and SIGHUP delete all temporary files before they end
// the program. It is for programs that do not catch those signals themselves.
func CleanUpOnInterrupt() {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	go func() {
		received := <-signals
		onDisk.Lock() // for good, so that no more are made
		for path := range onDisk.paths {
			os.Remove(path)
		}
		// A shell stops its script only if we die of the signal itself.
		signal.Reset(received)
		if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(received) == nil {
			time.Sleep(time.Second)
		}
		os.Exit(128 + int(received.(syscall.Signal)))
	}()
}

// RemoveAbandoned deletes the temporary files that killed writers have left in a folder.
func RemoveAbandoned(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) || !strings.HasSuffix(entry.Name(), tempSuffix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
