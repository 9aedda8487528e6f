package zephyr

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/i386"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/elf"
)

func TestThreadsPastTheLimitAreNotRead(t *testing.T) {
	// Each word points to the next. The first is the kernel, and the others are its threads.
	var memory []byte
	for i := range uint32(5000) {
		memory = binary.LittleEndian.AppendUint32(memory, 4*(i+1))
	}
	k := Kernel{file: &elf.File{WordSize: 4}, cpu: i386.CPU{}, offsets: make([]uint64, atName+1)}
	k.offsets[atSavedSP] = unimplemented
	if got := len(k.Threads(bytes.NewReader(memory), capture.Stopped{}, Running{})); got != 4096 {
		t.Errorf("%d threads are read", got)
	}
}
