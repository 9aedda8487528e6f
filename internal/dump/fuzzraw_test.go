//go:build linux && amd64

package dump

import (
	"bytes"
	"io"
	"math"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// placed is memory that has some bytes at an address.
type placed struct {
	addr uint64
	data []byte
}

func (p placed) ReadAt(data []byte, addr int64) (int, error) {
	offset := uint64(addr) - p.addr
	if offset > math.MaxInt64 {
		return 0, io.EOF
	}
	return bytes.NewReader(p.data).ReadAt(data, int64(offset))
}

// FuzzSnapshot is what truestack.Walk may be given: any registers, stack and mapping. The stack stands for the vdso too.
func FuzzSnapshot(f *testing.F) {
	library := testprog.Compile(f, "gcc", "-O2", "-shared", "-fPIC", "-nostdlib", testprog.WriteFile(f, "a.c", "void loop(void (*f)(void)) { for (;;) f(); }"))
	const code, text, sp = 0x400000, 0x1000, 0x7000_0000
	f.Add(uint8(0), uint64(code+text+10), uint64(sp), uint64(code), uint64(code+2*text), uint64(0), bytes.Repeat([]byte("\x0a\x10\x40\x00\x00\x00\x00\x00"), 8))
	f.Add(uint8(0x80), uint64(sp+text), uint64(sp), uint64(sp), uint64(sp+4*text), uint64(0), []byte(testprog.ReadFile(f, library)))
	cpus := []string{"x86-64", "x86", "arm64", "riscv32", "riscv64", "cortex-m"}
	f.Fuzz(func(t *testing.T, choice uint8, pc, sp, start, end, offset uint64, memory []byte) {
		regs := unwind.Registers{PC: stack.ExactPC(pc)}
		for reg := range unwind.Reg(unwind.NumRegs) {
			regs.Set(reg, sp)
		}
		path := [2]string{library, capture.VDSO}[choice>>7]
		raw := Raw{
			CPU: cpus[int(choice&0x7f)%len(cpus)], Threads: []unwind.Registers{regs}, Memory: placed{sp, memory},
			Mappings: []capture.Mapping{{Start: start, End: end, Offset: offset, Path: path, Executable: true}},
		}
		p, err := raw.Dump(Options{Modules: objfile.Options{NoSymbols: true, Warn: func(error) {}}})
		if (err == nil) != (start < end) || err == nil && len(p.Threads) != 1 {
			t.Errorf("it gives %+v, %v", p, err)
		}
	})
}
