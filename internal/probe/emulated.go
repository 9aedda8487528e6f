//go:build linux

package probe

import (
	stdelf "debug/elf"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// cheapestStart returns where to probe the start of a function. The kernel emulates a push or a jump, and
// steps through any other instruction with a second trap, which in a virtual machine costs many times the
// first. So it is the first of those that every call reaches with its arguments and its stack as they were.
func cheapestStart(file *elf.File, entry uint64, role bpf.Role) uint64 {
	const furthest = 64
	needed := unwind.RegSetOf(amd64.RSP, amd64.RDI)
	if role != bpf.RoleFree && role != bpf.RoleMalloc {
		needed |= unwind.RegSetOf(amd64.RSI, amd64.RDX, amd64.RCX)
	}
	var inst arch.Inst
	for addr := entry; file.Machine == stdelf.EM_X86_64 && addr < entry+furthest; addr += uint64(inst.Len) {
		code := file.BytesAt(addr)
		if len(code) < 2 {
			break
		}
		amd64.CPU{}.Decode(code, addr, &inst)
		if inst.Flow.IsJump() && !inst.Indirect || isPush(code) {
			return addr
		}
		if inst.Flow != arch.Next || inst.Writes()&needed != 0 {
			break
		}
	}
	return entry
}

func isPush(code []byte) bool {
	const push, ofHighRegister = 0x50, 0x41
	return code[0]&^7 == push || code[0] == ofHighRegister && code[1]&^7 == push
}
