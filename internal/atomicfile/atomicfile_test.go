package atomicfile_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/truestack-dev/truestack/internal/atomicfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, atomicfile.Check(path))
	must(t, atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}))
}

func expect(t *testing.T, path, text string, entries int) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != text {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, text)
	}
	if got, _ := os.ReadDir(filepath.Dir(path)); len(got) != entries {
		t.Errorf("the folder holds %v, want %d entries", got, entries)
	}
}

func TestFailureKeepsTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("n", 255))
	write(t, path, "old")
	failure := errors.New("failure")
	err := atomicfile.Write(path, func(w io.Writer) error {
		fmt.Fprint(w, "half")
		if got, err := os.ReadFile(path); string(got) != "old" {
			t.Errorf("meanwhile it holds %q (%v)", got, err)
		}
		return failure
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	must(t, atomicfile.Check(path))
	expect(t, path, "old", 1)
}

func TestModes(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	path := filepath.Join(t.TempDir(), "file")
	for _, want := range []fs.FileMode{0o640, 0o600, 0o666} {
		if want != 0o640 { // that of a new file
			must(t, os.Chmod(path, want))
		}
		write(t, path, "text")
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode() != want {
			t.Errorf("got mode %v, want %v", info.Mode(), want)
		}
	}
}

func TestLinksAreFollowed(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("real/deep", 0o755))
	must(t, os.Symlink("real/deep", "short"))
	must(t, os.Symlink("../target", "real/deep/link"))
	must(t, os.Symlink("short/link", "first"))
	for _, text := range []string{"created", "replaced"} {
		write(t, "first", text)
		expect(t, "real/target", text, 2)
	}
}

func TestWhatCannotBeReplacedIsWrittenInPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, syscall.Mkfifo("fifo", 0o600))
	must(t, atomicfile.Check("fifo")) // with no reader yet
	read := make(chan []byte)
	go func() {
		text, _ := os.ReadFile("fifo")
		read <- text
	}()
	write(t, "fifo", "piped")
	if got := <-read; string(got) != "piped" {
		t.Errorf("the FIFO gave %q", got)
	}

	// As /dev/stdout is under "truestack ... >>log".
	log, err := os.OpenFile("log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer log.Close()
	must(t, os.Symlink(fmt.Sprintf("/proc/self/fd/%d", log.Fd()), "stdout"))
	fmt.Fprint(log, "a")
	write(t, "stdout", "b")
	fmt.Fprint(log, "c")
	expect(t, "log", "abc", 3)
}

func TestErrorsNameTheCallersPath(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Symlink("loop", "loop"))
	write(t, "file", "")
	for path, cause := range map[string]error{
		"missing/x": syscall.ENOENT, "missing/": syscall.ENOENT, "": syscall.ENOENT,
		".": syscall.EISDIR, "file/x": syscall.ENOTDIR, "loop": syscall.ELOOP,
	} {
		for _, err := range []error{atomicfile.Check(path), atomicfile.Write(path, func(io.Writer) error { return nil })} {
			if !errors.Is(err, cause) || err.Error() != "cannot write "+path+": "+cause.Error() {
				t.Errorf("%q: got %v, want %v", path, err, cause)
			}
		}
	}
	expect(t, "file", "", 2)
}
