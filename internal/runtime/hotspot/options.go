package hotspot

import (
	"errors"
	"slices"
	"strings"
)

// ToolOptions is the environment variable from which every JVM takes options, however it is started.
const ToolOptions = "JAVA_TOOL_OPTIONS"

// InlineOptions make the compilers record, for every instruction, the inlined call that it is from.
const InlineOptions = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"

var errTurnedOn = errors.New("turning on DebugNonSafepoints through " + ToolOptions + ", for exact inlined frames; --no-jvm-options leaves the JVM alone")

// Environment implements vm.Launcher: a JVM starts with InlineOptions. They come first, so that options
// of the user's own overrule them.
func (Runtime) Environment(environment []string) []string {
	setting := ToolOptions + "=" + InlineOptions
	environment = slices.Clone(environment)
	for i, entry := range slices.Backward(environment) {
		if old, ok := strings.CutPrefix(entry, ToolOptions+"="); ok {
			environment[i] = strings.TrimSpace(setting + " " + old)
			return environment
		}
	}
	return append(environment, setting)
}
