package procfs

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// DescriptorPath returns what a descriptor is open on, such as "/etc/hosts" or "socket:[4312]", or nothing.
func DescriptorPath(tid, descriptor int) string {
	path, _ := os.Readlink(Path(tid, "fd/"+strconv.Itoa(descriptor))) // it may have been closed
	return path
}

// A Socket has its two ends as text.
type Socket struct {
	Name string // such as "tcp 10.0.0.2:4312"
	Peer string // empty if there is none, or it has no name
}

// Sockets describes those among the paths of a process's descriptors that are TCP, UDP or Unix sockets.
func Sockets(tid int, paths []string) map[string]Socket {
	wanted := map[string]bool{}
	for _, path := range paths {
		if strings.HasPrefix(path, "socket:[") {
			wanted[path] = true
		}
	}
	found := map[string]Socket{}
	for _, table := range []string{"unix", "tcp", "tcp6", "udp", "udp6"} {
		if len(found) == len(wanted) {
			break
		}
		if file, err := os.Open(Path(tid, "net/"+table)); err == nil {
			readSockets(file, strings.TrimSuffix(table, "6"), func(inode string, socket Socket) {
				path := "socket:[" + inode + "]"
				if !wanted[path] {
					return
				}
				if table == "unix" {
					socket.Peer = unixPeer(inode)
				}
				found[path] = socket
			})
			_ = file.Close() // it was only read
		}
	}
	return found
}

// readSockets takes one of the tables in /proc/net.
func readSockets(table io.Reader, protocol string, visit func(inode string, socket Socket)) {
	const (
		unixInode, unixPath  = 6, 7
		local, remote, inode = 1, 2, 9
	)
	for lines := bufio.NewScanner(table); lines.Scan(); {
		switch fields := strings.Fields(lines.Text()); {
		case protocol == "unix" && len(fields) > unixInode:
			visit(fields[unixInode], Socket{Name: strings.Join(append([]string{protocol}, fields[unixPath:]...), " ")})
		case protocol != "unix" && len(fields) > inode:
			visit(fields[inode], Socket{Name: strings.TrimSpace(protocol + " " + endpoint(fields[local])), Peer: endpoint(fields[remote])})
		}
	}
}

// endpoint takes an address that is printed as words in the machine's byte order. It is empty without a port.
func endpoint(field string) string {
	address, port, _ := strings.Cut(field, ":")
	raw, _ := hex.DecodeString(address)
	number, _ := strconv.ParseUint(port, 16, 16)
	for word := raw; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	ip, ok := netip.AddrFromSlice(raw)
	if !ok || number == 0 {
		return ""
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(number)).String()
}
