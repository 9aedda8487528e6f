package process

import (
	"time"

	"github.com/truestack-dev/truestack/internal/process/objfile"
)

// hold notes that samples of the space may refer to a module.
func (s *Space) hold(module *objfile.Module) {
	module.MarkHeld(time.Now())
	s.held[module] = true
}

// MarkHeld keeps the space's modules from the next Sweep.
func (s *Space) MarkHeld() {
	now := time.Now()
	for module := range s.held {
		module.MarkHeld(now)
	}
	// A runtime may use any file that it was ever shown.
	if len(s.runtimes.instances) > 0 {
		return
	}
	clear(s.held)
	for r := range s.All() {
		if module, ok := objfile.ModuleOf(r.Code.Module()); ok {
			s.hold(module)
		}
	}
}
