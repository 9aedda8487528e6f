package ptrace

import (
	"math"
	"runtime"
	"slices"

	"github.com/cilium/ebpf/btf"
)

// threadPointerOffset returns where this kernel's struct task_struct keeps the thread pointer of a sleeping thread.
func threadPointerOffset() (offset int32, ok bool) {
	path := map[string][]string{"amd64": {"thread", "fsbase"}, "arm64": {"thread", "uw", "tp_value"}}[runtime.GOARCH]
	types, err := btf.LoadKernelSpec()
	if err != nil {
		return 0, false
	}
	var within *btf.Struct
	if types.TypeByName("task_struct", &within) != nil {
		return 0, false
	}
	for _, name := range path {
		if within == nil {
			return 0, false
		}
		i := slices.IndexFunc(within.Members, func(m btf.Member) bool { return m.Name == name })
		if i < 0 {
			return 0, false
		}
		offset += int32(within.Members[i].Offset.Bytes())
		within, _ = btf.As[*btf.Struct](within.Members[i].Type)
	}
	return offset, len(path) > 0 && offset <= math.MaxInt16
}
