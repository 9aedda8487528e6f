//go:build linux

package probe

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/truestack-dev/truestack/internal/process/mapfile"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestFilesOfAChrootAreFound(t *testing.T) {
	testprog.NeedRoot(t)
	const source = "#include <unistd.h>\nint main(void) { write(1, \"ready\\n\", 6); pause(); }"
	prog := testprog.Compile(t, "gcc", "-static", testprog.WriteFile(t, "jailed.c", source))
	cmd := exec.Command("/" + filepath.Base(prog))
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: filepath.Dir(prog)}
	testprog.Await(t, cmd)
	if files, err := mappedFiles(cmd.Process.Pid); err != nil || len(files) != 1 || !mapfile.SameFile(files[0], prog) {
		t.Errorf("got %v and %v", files, err)
	}
}
