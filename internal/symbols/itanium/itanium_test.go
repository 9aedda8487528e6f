package itanium

import (
	"debug/elf"
	"fmt"
	"strings"
	"testing"

	"github.com/ianlancetaylor/demangle"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const limitBits = 12

// agrees reports whether the short cut has answered, and fails the test unless the library says the same.
func agrees(t *testing.T, mangled string) bool {
	t.Helper()
	got, ok := Signature(mangled, 1<<limitBits)
	if !ok {
		return false
	}
	if want, err := demangle.ToString(mangled, demangle.LLVMStyle, demangle.NoRust, demangle.MaxLength(limitBits)); got != want {
		t.Errorf("%s\n got %s\nwant %s, %v", mangled, got, want, err)
	}
	return true
}

func TestRealNames(t *testing.T) {
	for _, library := range []string{"libstdc++.so.6", "libLLVM-19.so"} {
		file, err := elf.Open(strings.TrimSpace(testprog.Run(t, "", "gcc", "-print-file-name="+library)))
		if err != nil {
			testprog.Missing(t, err.Error())
		}
		symbols, _ := file.DynamicSymbols()
		_ = file.Close()
		functions, answered := 0, 0
		for _, s := range symbols {
			if elf.ST_TYPE(s.Info) == elf.STT_FUNC && strings.HasPrefix(s.Name, "_Z") {
				functions++
				if agrees(t, s.Name) {
					answered++
				}
			}
		}
		if answered < 1000 || answered < functions*9/10 {
			t.Errorf("%s: only %d of %d names take the short cut", library, answered, functions)
		}
	}
}

var covered = []string{
	"_Z1fv", "_ZL5countPKcRiOmz", "_ZNKR2ns3BoxIiLb1ELj7EE3getB5cxx11Ev", "_ZNSaIcEC2ERKS_", "_ZN12_GLOBAL__N_11AD0Ev",
	"_ZSt4makeI1AJRiOcEEPT_DpOT0_", "_Z4callPFviERA3_KcSt8functionIFbDnEE", "_ZZ4mainENKUliE0_clEi", "_ZZN1A1fIiEEvT_EN1B1gE_0",
	"_ZN1AplIRA2_i1BEENT0_4typeEOT_", "_Z1fILN1E1KEn2EJEEvSsNSt3mapIS1_S1_E4nodeE",
}

func TestCovered(t *testing.T) {
	for _, mangled := range covered {
		if !agrees(t, mangled) {
			t.Errorf("%s does not take the short cut", mangled)
		}
	}
}

func TestLongTextIsLeftToTheLibrary(t *testing.T) {
	doubling := []byte("_Z1f1AIiE")
	for _, last := range "0123456789ABCDEFGHIJKLMNOPQRSTUV" {
		doubling = fmt.Appendf(doubling, "S_IS%c_S%c_E", last, last)
	}
	for _, mangled := range []string{string(doubling), "_Z1f" + strings.Repeat("P", 1000) + "i", "_Z1fI4000" + strings.Repeat("a", 4000) + "Ev" + strings.Repeat("ROT_", 600)} {
		if text, ok := Signature(mangled, 1<<limitBits); ok {
			t.Errorf("%.20s gave %d bytes", mangled, len(text))
		}
	}
}

func FuzzSignature(f *testing.F) {
	for _, mangled := range covered {
		f.Add(mangled)
	}
	f.Add("_Z1fIiEvT_Z1gIcEvS0_E1A") // one substitute is an int in f, and a char in g
	f.Add("_ZZ1gIcEvT_EN1A1fIiEEvS0_")
	f.Add("_Z1dZ1ddEdv")
	f.Fuzz(func(t *testing.T, mangled string) { agrees(t, mangled) })
}
