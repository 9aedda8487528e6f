package procfs

import "golang.org/x/sys/unix"

// Capable reports whether we have a capability, which counts for little inside a user namespace.
func Capable(capability int) bool {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	return unix.Capget(&header, &sets[0]) == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}
