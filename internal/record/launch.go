//go:build linux

package record

import (
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/profile"
)

const maxCommandLine = 4096 // bytes; a Java class path can take far more

// A launchReader tells how a live process was started.
type launchReader struct {
	session      *perfevent.Session // nil if the source halts the process for each sample
	withCommands bool
}

// read reports false if it may succeed later: an exec is announced before the arguments are in place.
func (r launchReader) read(pid int, name string) (launch profile.Launch, isFinal bool) {
	parent, err := procfs.ParentOf(pid)
	if err != nil {
		return launch, true
	}
	var args []string
	var isCut bool
	if r.withCommands {
		args, isCut = procfs.Arguments(pid, maxCommandLine)
	}
	if !r.isStill(pid, name) {
		return launch, true
	}
	launch = profile.Launch{Parent: parent, Command: terminal.Command(args)}
	if len(args) == 1 { // a server's worker puts a sentence there
		launch.Command = args[0]
	}
	if isCut {
		launch.Command += "…"
	}
	return launch, len(args) > 0 || !r.withCommands
}

// isStill allows for our being behind a process, which may have gone on to another program, or left its ID to another.
func (r launchReader) isStill(pid int, name string) bool {
	if r.session != nil {
		_, isSame := r.session.StillTrue(pid, nil)
		return isSame
	}
	status, err := procfs.ReadStatus(pid)
	return err == nil && status.Name == name
}
