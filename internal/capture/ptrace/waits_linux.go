package ptrace

import (
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// A fragileCall is a system call that a halt can end early: with EINTR, as signal(7) lists for stop
// signals, or with only a part of its data moved.
type fragileCall struct {
	// timed reports whether a call with these six arguments may have a timeout.
	timed func(arguments []uint64) bool
	// onlyOnSockets says that the kernel resumes the call on any other descriptor.
	onlyOnSockets bool
}

func timeoutPointerIn(index int) fragileCall {
	return fragileCall{timed: func(arguments []uint64) bool { return arguments[index] != 0 }}
}

const uringExtendedArgument = 1 << 3 // IORING_ENTER_EXT_ARG, which can hold a timeout

var (
	untimed   = fragileCall{timed: func([]uint64) bool { return false }}
	epollWait = fragileCall{timed: func(arguments []uint64) bool { return int32(arguments[3]) >= 0 }}
	uringWait = fragileCall{timed: func(arguments []uint64) bool { return arguments[3]&uringExtendedArgument != 0 }}
	// A socket's timeout is an option, which does not show from outside.
	transfer = fragileCall{timed: func([]uint64) bool { return true }}
	fileRead = fragileCall{timed: transfer.timed, onlyOnSockets: true}
)

// Each of these names needs its numbers in package machine.
var fragileCalls = map[string]fragileCall{
	"read": fileRead, "readv": fileRead, "preadv2": fileRead,
	"write": transfer, "writev": transfer, "pwritev2": transfer, "sendfile": transfer, "splice": transfer,
	"socketcall": transfer, "connect": transfer, "accept": transfer, "accept4": transfer,
	"sendto": transfer, "sendmsg": transfer, "sendmmsg": transfer, "recvfrom": transfer, "recvmsg": transfer, "recvmmsg": transfer,
	"epoll_wait": epollWait, "epoll_pwait": epollWait, "epoll_pwait2": timeoutPointerIn(3),
	"rt_sigtimedwait": timeoutPointerIn(2), "semop": untimed, "semtimedop": timeoutPointerIn(3), "ipc": timeoutPointerIn(5),
	"io_getevents": timeoutPointerIn(4), "io_pgetevents": timeoutPointerIn(4), "io_uring_enter": uringWait,
}

// classify says whether a halt would end the call that a thread sleeps in, and if so whether the call
// may have a timeout.
func classify(m *machine.Machine, tid int, call procfs.Syscall) (fragile, timed bool) {
	const arguments = 6
	kind, listed := fragileCalls[m.CallName(call.Number)]
	if !listed || len(call.Arguments) != arguments || kind.onlyOnSockets && !isSocket(tid, int32(call.Arguments[0])) {
		return false, false
	}
	return true, kind.timed(call.Arguments)
}

func isSocket(tid int, descriptor int32) bool {
	name := procfs.DescriptorPath(tid, int(descriptor))
	// A descriptor can be closed under a call that goes on waiting.
	return name == "" || strings.HasPrefix(name, "socket:")
}
