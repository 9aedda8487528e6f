package zephyr

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/cortexm"
)

// FuzzForms needs no image, so it reaches far more of each form than a whole dump's fuzzing does.
func FuzzForms(f *testing.F) {
	const header = "ZE\x02\x00\x03\x00\x05\x00\x19\x00\x00\x00"
	f.Add([]byte(header + "F\x01\x00\x04\x00\x01\x00\x00\x00\x10\x00\x00\x20abcdX\x01\x00\x01\x00aC\x01\x00abcd"))
	f.Add([]byte("CD\x01\x00\x0c\x00\x00\x00\x00\x00\xc2\x00\x00\x00\x00\x00" + header))
	f.Add([]byte("***** BUS FAULT *****\n Precise data bus error\n BFAR Address: 0x10\n(r15/pc): 0x0\nmcause: 5\nCurrent thread: 0x10\n" +
		"**** Zephyr Coredump ****\nVersion 2\nTarget: ARM Cortex-m\nPointer size: 32\nReason: 0\nSize of the coredump: 9\n" +
		"-> Memory coredump header found\nVersion 1\nSize 2\nStarts at 0x10 ends at 0x12\n#CD:BEGIN#\n#CD:0102\n#CD:END#\nStored coredump printed\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := ParseCoredump(data)
		if err != nil {
			return
		}
		held := 0
		for _, region := range c.Memory {
			held += len(region.Data)
		}
		if held > len(data) {
			t.Errorf("%d bytes give %d of memory", len(data), held)
		}
		c.Fault(0)
		c.Running(cortexm.CPU{}.Layout())
	})
}
