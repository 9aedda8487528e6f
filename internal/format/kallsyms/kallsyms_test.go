package kallsyms_test

import (
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/kallsyms"
)

const list = `0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000100 t __pfx_vfs_read
ffffffff81000110 T vfs_read
ffffffff81000110 t an_alias
ffffffff81000200 t copy_page.constprop.0
ffffffff81000300 T _etext
ffffffff82000000 D jiffies
ffffffffc0002000 t later_in_module	[disk]
ffffffffc0001000 t earlier_in_module	[disk]
ffffffffc0001800 t bpf_prog_1234	[bpf]
`

func nameOf(list string, addr uint64) string {
	if symbols := kallsyms.New(strings.NewReader(list)).Symbols(addr, 0); len(symbols) > 0 {
		return symbols[0].Function
	}
	return ""
}

func TestNames(t *testing.T) {
	for addr, want := range map[uint64]string{
		0x1000: "", 0xffffffff81000108: "", 0xffffffff81000110: "vfs_read", 0xffffffff810001ff: "vfs_read",
		0xffffffff81000200: "copy_page", 0xffffffff81000301: "", 0xffffffff82000001: "",
		0xffffffffc0001001: "earlier_in_module", 0xffffffffc0001801: "bpf_prog_1234", 0xffffffffc0002001: "later_in_module",
		0xffffffffd0000000: "",
	} {
		if got := nameOf(list, addr); got != want {
			t.Errorf("%#x is %q, want %q", addr, got, want)
		}
	}
}

func TestHiddenAddressesNameNothing(t *testing.T) {
	if got := nameOf("0000000000000000 T vfs_read\n", 0x10); got != "" {
		t.Errorf("got %q", got)
	}
}
