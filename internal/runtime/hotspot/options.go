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

// WithInlineOptions returns an environment in which a JVM starts with InlineOptions. They come
// first, so that options of the user's own overrule them.
func WithInlineOptions(environment []string) []string {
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

// checkNonSafepoints is called on naming a pc that lies between safepoints.
func (r *reader) checkNonSafepoints() {
	if r.checkedNonSafepoints {
		return
	}
	r.checkedNonSafepoints = true
	l := &r.layout.flag
	const maxFlags = 1 << 13
	all := r.mem.get(0, l.all)
	table := r.mem.Span(all, all+min(r.mem.get(0, l.count), maxFlags)*l.size)
	for flag := range slices.Chunk(table, int(l.size)) {
		if r.mem.cString(l.name.in(flag)) != "DebugNonSafepoints" {
			continue
		}
		if value := r.mem.Peek(l.value.in(flag), 1); len(value) == 1 && value[0] == 0 {
			r.target.Warn(errors.New("the JVM runs without DebugNonSafepoints, so the inlined frames and lines of running code are approximate; start it with " + InlineOptions))
		}
		return
	}
}
