//go:build linux

package record

import (
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/profile"
)

// Docker, containerd, CRI-O and Podman all put a container's ID in the name of its cgroup.
var containerID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b[0-9a-f]{64}\b`) })

func readOrigin(pid int) (profile.Origin, bool) {
	cgroups, err := os.ReadFile(procfs.Path(pid, "cgroup"))
	return originOf(string(cgroups)), err == nil
}

// originOf takes the innermost container and systemd service in a process's list of cgroups.
func originOf(cgroups string) (origin profile.Origin) {
	for name := range strings.FieldsFuncSeq(cgroups, func(r rune) bool { return r == '/' || r == '\n' }) {
		if id := containerID().FindString(name); id != "" && !strings.Contains(name, "conmon") {
			origin = profile.Origin{Container: id} // a service above it is only the container's runtime
		} else if unit, ok := strings.CutSuffix(name, ".service"); ok && !strings.HasPrefix(unit, "user@") {
			origin.Service = unit
		}
	}
	return origin
}
