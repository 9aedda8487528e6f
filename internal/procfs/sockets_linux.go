package procfs

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// What sock_diag(7) is asked to show of a Unix socket, and the attribute that it answers with.
const (
	showName, nameAttribute = 1, 0
	showPeer, peerAttribute = 4, 2
)

// unixPeer returns the path of a socket's other end, which /proc does not have. The kernel tells
// only of the sockets in our own network namespace.
func unixPeer(inode string) string {
	number, err := strconv.ParseUint(inode, 10, 32)
	if err != nil {
		return ""
	}
	peer := askAboutUnix(uint32(number), showPeer, peerAttribute)
	if len(peer) != 4 {
		return ""
	}
	name := string(askAboutUnix(binary.NativeEndian.Uint32(peer), showName, nameAttribute))
	return strings.ReplaceAll(strings.TrimSuffix(name, "\x00"), "\x00", "@") // as /proc spells an abstract name
}

// askAboutUnix returns nil if the kernel has no answer.
func askAboutUnix(inode, show uint32, attribute uint16) []byte {
	type request struct {
		Header              unix.NlMsghdr
		Family, Protocol    uint8
		_                   uint16
		States, Inode, Show uint32
		Cookie              uint64
	}
	r := request{Family: unix.AF_UNIX, States: math.MaxUint32, Inode: inode, Show: show, Cookie: math.MaxUint64}
	r.Header = unix.NlMsghdr{Len: uint32(binary.Size(r)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	question, _ := binary.Append(nil, binary.NativeEndian, r) // its size is fixed
	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil
	}
	defer unix.Close(kernel)
	if _, err := unix.Write(kernel, question); err != nil {
		return nil
	}
	// The first attribute follows the header and a struct unix_diag_msg.
	const first, attributeHeader = unix.SizeofNlMsghdr + 16, 4
	answer := make([]byte, 1024)
	n, err := unix.Read(kernel, answer)
	if err != nil || n < first+attributeHeader || binary.NativeEndian.Uint16(answer[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return nil
	}
	end := first + int(binary.NativeEndian.Uint16(answer[first:]))
	if binary.NativeEndian.Uint16(answer[first+2:]) != attribute || end < first+attributeHeader || end > n {
		return nil
	}
	return answer[first+attributeHeader : end]
}
