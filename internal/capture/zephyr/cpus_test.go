package zephyr

import (
	"bytes"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
)

func TestCountOfCPUsPastTheLimitIsNotBelieved(t *testing.T) {
	for count, want := range map[uint64]int{maxCPUs: maxCPUs, maxCPUs + 1: 1} {
		k := Kernel{file: &elf.File{WordSize: 4}, offsets: make([]uint64, atCPUCount+1)}
		k.offsets[atCPUStride] = 4
		k.offsets[atCPUCount] = count
		if got := len(k.currentThreads(bytes.NewReader(make([]byte, 4*count)))); got != want {
			t.Errorf("%d of %d CPUs are read, want %d", got, count, want)
		}
	}
}
