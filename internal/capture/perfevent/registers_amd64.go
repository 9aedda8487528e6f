//go:build linux

package perfevent

import (
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfrecord"
)

const (
	// The general registers and the pc, without the flags and segments: bits 0 to 8 and 16 to 23.
	registerMask = 0xff01ff
	stackPointer = amd64.RSP
	narrowCode   = capture.UserX86
)

var registerOrder = perfrecord.AMD64
