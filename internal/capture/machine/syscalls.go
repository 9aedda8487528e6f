package machine

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"math"
	"strconv"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A convention says how a halted thread shows the system call that it was in.
type convention struct {
	column      int // of the numbers in the table of calls
	instruction string

	// x86 keeps the number beside the result. These count words of the general set.
	numberWord, resultWord int

	// Other CPUs have been put back before the instruction, to make the call again.
	isRewound      bool
	numberRegister unwind.Reg
}

// A Call is a system call that a thread waits in.
type Call struct {
	Name      string // empty if there is none
	Arguments [6]uint64
	// Descriptor is the one that it waits on, if HasDescriptor.
	Descriptor    int
	HasDescriptor bool
}

// Futex is the name of the call that every lock waits in.
const Futex = "futex"

const (
	restart = "restart_syscall"
	none    = -1
)

// calls has those that can block, with their numbers on x86-64, on x86 and on the other CPUs.
var calls = []struct {
	name            string
	numbers         [3]int
	takesDescriptor bool // as its first argument
}{
	{Futex, [3]int{202, 240, 98}, false}, {Futex, [3]int{none, 422, 422}, false}, {"futex_waitv", [3]int{449, 449, 449}, false},
	{restart, [3]int{219, 0, 128}, false},

	{"read", [3]int{0, 3, 63}, true}, {"readv", [3]int{19, 145, 65}, true}, {"pread64", [3]int{17, 180, 67}, true},
	{"preadv", [3]int{295, 333, 69}, true}, {"preadv2", [3]int{327, 378, 286}, true},
	{"write", [3]int{1, 4, 64}, true}, {"writev", [3]int{20, 146, 66}, true}, {"pwrite64", [3]int{18, 181, 68}, true},
	{"pwritev", [3]int{296, 334, 70}, true}, {"pwritev2", [3]int{328, 379, 287}, true},
	{"sendfile", [3]int{40, 187, 71}, true}, {"splice", [3]int{275, 313, 76}, true},
	{"open", [3]int{2, 5, none}, false}, {"openat", [3]int{257, 295, 56}, false}, {"close", [3]int{3, 6, 57}, false},
	{"ioctl", [3]int{16, 54, 29}, true}, {"fcntl", [3]int{72, 55, 25}, true}, {"fcntl64", [3]int{none, 221, none}, true},
	{"flock", [3]int{73, 143, 32}, true}, {"getdents64", [3]int{217, 220, 61}, true},
	{"fsync", [3]int{74, 118, 82}, true}, {"fdatasync", [3]int{75, 148, 83}, true}, {"sync", [3]int{162, 36, 81}, false},
	{"msync", [3]int{26, 144, 227}, false}, {"statx", [3]int{332, 383, 291}, false}, {"newfstatat", [3]int{262, none, 79}, false},

	{"socketcall", [3]int{none, 102, none}, false}, {"connect", [3]int{42, 362, 203}, true},
	{"accept", [3]int{43, none, 202}, true}, {"accept4", [3]int{288, 364, 242}, true},
	{"sendto", [3]int{44, 369, 206}, true}, {"sendmsg", [3]int{46, 370, 211}, true}, {"sendmmsg", [3]int{307, 345, 269}, true},
	{"recvfrom", [3]int{45, 371, 207}, true}, {"recvmsg", [3]int{47, 372, 212}, true}, {"recvmmsg", [3]int{299, 337, 243}, true},

	{"poll", [3]int{7, 168, none}, false}, {"ppoll", [3]int{271, 309, 73}, false}, {"ppoll", [3]int{none, 414, 414}, false},
	{"select", [3]int{23, 142, none}, false}, {"pselect6", [3]int{270, 308, 72}, false}, {"pselect6", [3]int{none, 413, 413}, false},
	{"epoll_wait", [3]int{232, 256, none}, true}, {"epoll_pwait", [3]int{281, 319, 22}, true}, {"epoll_pwait2", [3]int{441, 441, 441}, true},
	{"io_getevents", [3]int{208, 247, 4}, false}, {"io_pgetevents", [3]int{333, 385, 292}, false}, {"io_uring_enter", [3]int{426, 426, 426}, false},

	{"nanosleep", [3]int{35, 162, 101}, false}, {"clock_nanosleep", [3]int{230, 267, 115}, false}, {"clock_nanosleep", [3]int{none, 407, 407}, false},
	{"pause", [3]int{34, 29, none}, false}, {"rt_sigsuspend", [3]int{130, 179, 133}, false}, {"rt_sigtimedwait", [3]int{128, 177, 137}, false},
	{"wait4", [3]int{61, 114, 260}, false}, {"waitid", [3]int{247, 284, 95}, false},
	{"vfork", [3]int{58, 190, none}, false}, {"clone", [3]int{56, 120, 220}, false}, {"clone3", [3]int{435, 435, 435}, false},
	{"semop", [3]int{65, none, 193}, false}, {"semtimedop", [3]int{220, 420, 192}, false}, {"ipc", [3]int{none, 117, none}, false},
	{"msgsnd", [3]int{69, 400, 189}, false}, {"msgrcv", [3]int{70, 401, 188}, false},
	{"mq_timedsend", [3]int{242, 279, 182}, true}, {"mq_timedreceive", [3]int{243, 280, 183}, true},

	// 32-bit CPUs have these again, with wider times or offsets.
	{"sendfile", [3]int{none, 239, none}, true}, {"recvmmsg", [3]int{none, 417, 417}, true}, {"io_pgetevents", [3]int{none, 416, 416}, false},
	{"rt_sigtimedwait", [3]int{none, 421, 421}, false}, {"semtimedop", [3]int{none, none, 420}, false},
	{"mq_timedsend", [3]int{none, 418, 418}, true}, {"mq_timedreceive", [3]int{none, 419, 419}, true},
}

// CallName returns that of a system call.
func (m *Machine) CallName(number int) string {
	name, _ := m.callNumbered(number)
	return name
}

func (m *Machine) callNumbered(number int) (name string, takesDescriptor bool) {
	for i := range calls {
		if call := &calls[i]; number != none && call.numbers[m.calls.column] == number {
			return call.name, call.takesDescriptor
		}
	}
	return "syscall_" + strconv.Itoa(number), false
}

// interruptedCall takes x86's general set. A call that has a result of its own is over.
func (m *Machine) interruptedCall(general []uint64, regs *unwind.Registers) capture.Syscall {
	const interrupted, firstRestart, lastRestart = 4, 512, 516 // EINTR, and the kernel's own codes
	if m.calls.isRewound {
		return capture.Syscall{}
	}
	number, code := int32(general[m.calls.numberWord]), -int64(general[m.calls.resultWord])
	if m.WordSize() == 4 {
		code = int64(int32(code))
	}
	if number < 0 || code != interrupted && (code < firstRestart || code > lastRestart) {
		return capture.Syscall{}
	}
	return m.syscall(int(number), regs)
}

func (m *Machine) syscall(number int, regs *unwind.Registers) capture.Syscall {
	call := capture.Syscall{IsWaiting: true, Number: number}
	for i, reg := range m.SyscallArguments {
		call.Arguments[i], _ = regs.Get(reg)
	}
	return call
}

// CallOf returns the system call that a thread waits in.
func (m *Machine) CallOf(thread *capture.Stopped, memory io.ReaderAt) Call {
	const highestNumber = 1 << 10
	raw, regs := thread.Call, &thread.Snapshot.Regs
	if trap := m.calls.instruction; !raw.IsWaiting && m.calls.isRewound {
		number, ok := regs.Get(m.calls.numberRegister)
		if ok && number < highestNumber && string(peek(memory, regs.PC.Addr(), len(trap))) == trap {
			raw = m.syscall(int(number), regs)
		}
	}
	if !raw.IsWaiting {
		return Call{}
	}
	call := Call{Arguments: raw.Arguments, Descriptor: int(int32(raw.Arguments[0]))}
	call.Name, call.HasDescriptor = m.callNumbered(raw.Number)
	if call.Name == restart {
		call.Name = m.resumedCall(&raw, regs.PC.Addr(), memory)
	}
	if (call.Name == "poll" || call.Name == "ppoll") && uint32(raw.Arguments[1]) == 1 {
		if entry := peek(memory, raw.Arguments[0], 4); entry != nil {
			call.Descriptor = int(int32(binary.LittleEndian.Uint32(entry)))
			call.HasDescriptor = true
		}
	}
	call.HasDescriptor = call.HasDescriptor && call.Descriptor >= 0
	return call
}

// StartsWithCall reports whether the first instruction of some code is a system call.
func (m *Machine) StartsWithCall(code []byte) bool {
	return bytes.HasPrefix(code, []byte(m.calls.instruction))
}

// IsAtCall reports whether a halted thread has just made a system call, or is about to make one again.
func (m *Machine) IsAtCall(pc uint64, memory io.ReaderAt) bool {
	size := len(m.calls.instruction)
	code := peek(memory, pc-uint64(size), 2*size)
	return code != nil && (m.StartsWithCall(code) || m.StartsWithCall(code[size:]))
}

// resumedCall names a call with a timeout that an earlier halt has interrupted. It goes on under
// another number, but keeps its arguments.
func (m *Machine) resumedCall(raw *capture.Syscall, pc uint64, memory io.ReaderAt) string {
	const command, waitBitset, anyWaker = 0x7f, 9, math.MaxUint32
	if raw.Arguments[1]&command == waitBitset && raw.Arguments[3] != 0 && uint32(raw.Arguments[5]) == anyWaker {
		return Futex
	}
	const moveToEAX, length = 0xb8, 7 // of that and the system call
	if m.CPU.Machine() == elf.EM_X86_64 {
		if code := peek(memory, pc-length, length); code != nil && code[0] == moveToEAX {
			switch name := m.CallName(int(binary.LittleEndian.Uint32(code[1:]))); name {
			case Futex, "poll", "nanosleep", "clock_nanosleep":
				return name
			}
		}
	}
	return restart
}

// peek returns nil unless it has all the bytes.
func peek(memory io.ReaderAt, addr uint64, size int) []byte {
	data := make([]byte, size)
	if addr > math.MaxInt64-uint64(size) {
		return nil
	}
	if n, _ := memory.ReadAt(data, int64(addr)); n < size {
		return nil
	}
	return data
}
