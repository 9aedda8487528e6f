//go:build linux

package perfevent

import (
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfrecord"
)

const (
	registerMask = 1<<33 - 1
	stackPointer = arm64.SP
	narrowCode   = capture.UserForeign
)

var registerOrder = perfrecord.Arm64
