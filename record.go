package truestack

import (
	"context"
	"os/exec"
)

// RecordOptions say what to sample. The zero RecordOptions samples CPU time 999 times a second.
type RecordOptions struct {
	Event     string // as for "truestack record -e", such as "offcpu"
	Hz        int
	DebugDirs []string
	// Warn hears of each problem that costs names or frames, and of what cannot be seen. It may be nil.
	// It is called from any goroutine, one call at a time.
	Warn func(error)
}

// RecordCommand starts a command on Linux and samples it, with all that it starts, until it ends.
// If the context is done first, the command is killed, which is no error.
//
// If the command fails, the profile comes with the error that its Wait has given.
//
// What the command has started is not killed, and may hold its pipes, so a WaitDelay of 0 becomes a second.
// Its Env gains JAVA_TOOL_OPTIONS that make a JVM's lines exact. The profile holds each process's arguments.
func RecordCommand(ctx context.Context, cmd *exec.Cmd, options RecordOptions) (*Profile, error) {
	return options.recordCommand(ctx, cmd)
}

// RecordProcess samples a process on Linux, with its descendants, until it ends or the context is done.
// Neither is an error.
func RecordProcess(ctx context.Context, pid int, options RecordOptions) (*Profile, error) {
	return options.recordProcess(ctx, pid)
}
