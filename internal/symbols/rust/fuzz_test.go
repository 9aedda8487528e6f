package rust_test

import (
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/symbols/rust"
)

const limit = 1 << 12

func FuzzDemangle(f *testing.F) {
	f.Add("_RINvCs6mEINUzFH5k_6shapes8constantKx0_Kb0_Kcdf_FG_RL0_hEuDNtC1a1bp1chEL_EB2_")
	f.Add("_RNvC1au7gre_6ka8i")
	f.Add("_ZN6shapes22Gr$uf6$$udf$e$LT$T$GT$4_a..17h1a79683dbba7ad0aE.0")
	f.Add("_RNvB_1a")
	f.Add("_RIC1a" + strings.Repeat("T", 10_000))
	f.Fuzz(func(t *testing.T, symbol string) {
		if name, suffix, ok := rust.Demangle(symbol, limit); len(name) > limit || ok && !strings.HasSuffix(symbol, suffix) {
			t.Errorf("got %q and %q", name, suffix)
		}
	})
}

// doubled returns a symbol whose first argument is a type, and each other a pair of the one before it.
func doubled(first string) string {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	body, previous := "IC1a"+first, len("IC1a")
	for range 40 {
		n := previous - 1
		back := "B" + string([]byte{digits[n/62/62], digits[n/62%62], digits[n%62]}) + "_"
		body, previous = body+"T"+back+back+"E", len(body)
	}
	return "_R" + body + "E"
}

// The path of an impl is read each time that it is referred to, but is no part of the name.
func TestWorkThatPrintsNothingIsBounded(t *testing.T) {
	for kind, path := range map[string]string{
		"lifetimes": "IC1b" + strings.Repeat("FGgu_Eu", 10) + "E",
		"a number":  "Cs" + strings.Repeat("0", 10_000) + "_1b",
		"a value":   "IC1bKj" + strings.Repeat("0", 10_000) + "_E",
	} {
		if _, _, ok := rust.Demangle("_RM"+path+"u", limit); !ok {
			t.Errorf("%s: one use is refused", kind)
		}
		if _, _, ok := rust.Demangle(doubled("M"+path+"u"), limit); ok {
			t.Errorf("%s: it was read until the name was full", kind)
		}
	}
}

func TestNameThatStandsForGigabytesIsCut(t *testing.T) {
	if name, _, ok := rust.Demangle(doubled("TuuE"), limit); !ok || len(name) != limit || !strings.HasPrefix(name, "a::<((), ()), (((), ()), ((), ()))") {
		t.Errorf("got %d bytes: %.100s", len(name), name)
	}
}

func TestNestingIsBounded(t *testing.T) {
	for references, want := range map[int]bool{400: true, 600: false} {
		if _, _, ok := rust.Demangle("_RIC1b"+strings.Repeat("R", references)+"uE", limit); ok != want {
			t.Errorf("a type under %d references is read: %v", references, ok)
		}
	}
}
