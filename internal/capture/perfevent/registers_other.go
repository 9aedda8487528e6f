//go:build linux && !amd64 && !arm64

package perfevent

import (
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfrecord"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// Nothing is sampled on other CPUs, but the library builds for them.
const (
	registerMask            = 0
	stackPointer unwind.Reg = 0
	narrowCode              = capture.UserForeign
)

var registerOrder perfrecord.Registers
