// Package version says which truestack this is.
package version

import "runtime/debug"

// release is set by the linker for packaged builds.
var release string

// String returns the version of a package, or else that which Go derived from the source.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
