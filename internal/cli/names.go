package cli

import (
	"os"
	"strings"
)

// debugServers are the debuginfod servers that distributions run, by the ID in os-release.
var debugServers = map[string]string{
	"arch":                "https://debuginfod.archlinux.org",
	"centos":              "https://debuginfod.centos.org",
	"debian":              "https://debuginfod.debian.net",
	"fedora":              "https://debuginfod.fedoraproject.org",
	"opensuse-tumbleweed": "https://debuginfod.opensuse.org",
	"ubuntu":              "https://debuginfod.ubuntu.com",
}

// unaskedDebugServer returns this distribution's server, unless it has none or has been asked.
func unaskedDebugServer() string {
	release, _ := os.ReadFile("/etc/os-release") // without it there is no server to suggest
	_, rest, _ := strings.Cut("\n"+string(release), "\nID=")
	id, _, _ := strings.Cut(rest, "\n")
	server := debugServers[strings.Trim(id, `"'`)]
	if strings.Contains(os.Getenv("DEBUGINFOD_URLS"), strings.TrimPrefix(server, "https://")) {
		return ""
	}
	return server
}
