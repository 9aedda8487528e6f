//go:build linux

package jit

import (
	"os"
	"testing"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

func TestSavedFilesAreSoughtInsideTheRoot(t *testing.T) {
	root := t.TempDir()
	if err := os.Symlink("/real", root+"/link"); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"/../outside/jit-1.dump": "/outside/jit-1.dump", "/link/jit-1.dump": "/real/jit-1.dump"} {
		if got := savedPath(&vm.Origin{Root: root}, name); got != root+want {
			t.Errorf("%s is %s", name, got)
		}
	}
}
