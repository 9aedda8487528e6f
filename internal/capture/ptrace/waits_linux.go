package ptrace

import (
	"debug/elf"
	"strings"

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

	epollWait2 = timeoutPointerIn(3)
	signalWait = timeoutPointerIn(2)
	semWait    = timeoutPointerIn(3)
	aioWait    = timeoutPointerIn(4)
	ipcWait    = timeoutPointerIn(5)
)

// fragileCalls lists them by number, for each CPU.
var fragileCalls = map[elf.Machine]map[int]fragileCall{
	elf.EM_X86_64: {
		0: fileRead, 19: fileRead, 327: fileRead, // read, readv, preadv2
		1: transfer, 20: transfer, 328: transfer, 40: transfer, 275: transfer, // write, writev, pwritev2, sendfile, splice
		42: transfer, 43: transfer, 288: transfer, // connect, accept, accept4
		44: transfer, 46: transfer, 307: transfer, // sendto, sendmsg, sendmmsg
		45: transfer, 47: transfer, 299: transfer, // recvfrom, recvmsg, recvmmsg
		232: epollWait, 281: epollWait, 441: epollWait2,
		128: signalWait, 65: untimed, 220: semWait, // rt_sigtimedwait, semop, semtimedop
		208: aioWait, 333: aioWait, 426: uringWait,
	},
	elf.EM_386: {
		3: fileRead, 145: fileRead, 378: fileRead, // read, readv, preadv2
		4: transfer, 146: transfer, 379: transfer, 187: transfer, 239: transfer, 313: transfer, // write, writev, pwritev2, sendfile, sendfile64, splice
		102: transfer, 362: transfer, 364: transfer, // socketcall, connect, accept4
		369: transfer, 370: transfer, 345: transfer, // sendto, sendmsg, sendmmsg
		371: transfer, 372: transfer, 337: transfer, 417: transfer, // recvfrom, recvmsg, both recvmmsg
		256: epollWait, 319: epollWait, 441: epollWait2,
		177: signalWait, 421: signalWait, 117: ipcWait, 420: semWait,
		247: aioWait, 385: aioWait, 416: aioWait, 426: uringWait,
	},
	elf.EM_AARCH64: {
		63: fileRead, 65: fileRead, 286: fileRead, // read, readv, preadv2
		64: transfer, 66: transfer, 287: transfer, 71: transfer, 76: transfer, // write, writev, pwritev2, sendfile, splice
		203: transfer, 202: transfer, 242: transfer, // connect, accept, accept4
		206: transfer, 211: transfer, 269: transfer, // sendto, sendmsg, sendmmsg
		207: transfer, 212: transfer, 243: transfer, // recvfrom, recvmsg, recvmmsg
		22: epollWait, 441: epollWait2,
		137: signalWait, 193: untimed, 192: semWait, // rt_sigtimedwait, semop, semtimedop
		4: aioWait, 292: aioWait, 426: uringWait,
	},
}

// classify says whether a halt would end the call that a thread sleeps in, and if so whether the call
// may have a timeout.
func classify(cpu elf.Machine, tid int, call procfs.Syscall) (fragile, timed bool) {
	const arguments = 6
	kind, listed := fragileCalls[cpu][call.Number]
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
