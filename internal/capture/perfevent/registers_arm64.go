//go:build linux

package perfevent

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/capture"
)

const (
	registerMask = 1<<33 - 1
	stackPointer = arm64.SP
	narrowCode   = capture.UserForeign
)

var registerOrder = append(arch.RegRange(arm64.X0, arm64.SP), arch.SavedPC)
