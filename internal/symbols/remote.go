package symbols

import (
	"os"

	"golang.org/x/term"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/symbols/debuginfod"
)

// download returns the path of a debug file from the user's debuginfod servers, or "".
func (t *Table) download(buildID string) string {
	client := debuginfod.FromEnvironment(t.warn)
	if client == nil || t.opts.Offline {
		return ""
	}
	if !t.opts.Quiet && (term.IsTerminal(int(os.Stderr.Fd())) || os.Getenv("DEBUGINFOD_PROGRESS") != "") {
		client.Progress = os.Stderr
	}
	path, err := client.Fetch(buildID, func(path string) (matches bool) {
		if file, err := elf.Open(path); err == nil {
			defer file.Close()
			matches = file.GuardedBuildID() == buildID
		}
		return matches
	})
	if err != nil {
		t.warn(err)
	}
	return path
}
