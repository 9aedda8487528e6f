package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/truestack-dev/truestack/internal/symbols/protocol"
)

// standIn runs as the tool that truestack was called by the name of, and returns its status.
func standIn(tool protocol.Tool, args []string) int {
	err := protocol.Run(tool, args, os.Stdin, os.Stdout, warnError)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, protocol.ErrUsage):
		warnError(err)
		return statusUsage
	case !errors.Is(err, protocol.ErrNoFile):
		warnError(err)
	}
	return statusFailure
}

// installLinks replaces only links to a truestack, never another tool.
func installLinks(dir string, out io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range protocol.LinkNames {
		path := filepath.Join(dir, name)
		target, _ := os.Readlink(path)
		if _, err := os.Lstat(path); err == nil && target != self && filepath.Base(target) != "truestack" {
			return fmt.Errorf("cannot make %s: another program has that name; remove it, or choose another folder", path)
		}
	}
	for _, name := range protocol.LinkNames {
		path := filepath.Join(dir, name)
		_ = os.Remove(path)
		if err := os.Symlink(self, path); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s -> %s\n", path, self)
	}
	return nil
}
