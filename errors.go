package truestack

import "github.com/truestack-dev/truestack/internal/failure"

// These match, with [errors.Is], what this package returns and what it passes to a Warn.
var (
	// ErrPermission says that this user may not read a process or a file. It is [io/fs.ErrPermission].
	ErrPermission = failure.ErrPermission
	// ErrNoProcess says that no process has the ID.
	ErrNoProcess = failure.ErrNoProcess
	// ErrFormat says that a file is in no known format, or that its name gives none.
	ErrFormat = failure.ErrFormat
	// ErrWrongBinary says that a program or a library is not the build that ran.
	ErrWrongBinary = failure.ErrWrongBinary
)
