package process

import "github.com/truestack-dev/truestack/internal/runtime/vm"

// Watch lets the readers of generated code look at the process, as [vm.Watcher] says.
func (s *Space) Watch() {
	for _, reader := range s.runtimes.readers {
		if watcher, ok := reader.(vm.Watcher); ok {
			watcher.Watch()
		}
	}
}

// SetStandsStill says that each thread will be walked before it runs again.
func (s *Space) SetStandsStill() { s.runtimes.target.StandsStill = true }
