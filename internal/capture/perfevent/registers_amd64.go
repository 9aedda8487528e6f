//go:build linux

package perfevent

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	// The general registers and the pc, without the flags and segments: bits 0 to 8 and 16 to 23.
	registerMask = 0xff01ff
	stackPointer = amd64.RSP
	narrowCode   = capture.UserX86
)

var registerOrder = append([]unwind.Reg{amd64.RAX, amd64.RBX, amd64.RCX, amd64.RDX, amd64.RSI, amd64.RDI, amd64.RBP, amd64.RSP, arch.SavedPC},
	arch.RegRange(amd64.R8, amd64.R15)...)
