//go:build linux

package record

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/runtime/hotspot"
)

// addJVMOptions asks any JVM that a command starts to record its inlined calls. A script may start
// one, so every command gets the setting, and the user hears of it only if a JVM turns up.
func (r *Recorder) addJVMOptions(cmd *exec.Cmd) {
	if !r.options.NoJVMOptions {
		cmd.Env = hotspot.WithInlineOptions(os.Environ())
		r.handler = jvmAnnouncer{r.handler, r.modules.Warn}
	}
}

type jvmAnnouncer struct {
	capture.Handler
	warn func(error)
}

func (a jvmAnnouncer) Map(at uint64, thread capture.Thread, mapping capture.Mapping) {
	if hotspot.IsLibrary(mapping.Path) {
		a.warn(fmt.Errorf("turning on DebugNonSafepoints through %s, for exact inlined frames; --no-jvm-options leaves the JVM alone", hotspot.ToolOptions))
	}
	a.Handler.Map(at, thread, mapping)
}
