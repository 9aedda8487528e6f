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

func TestNameThatStandsForGigabytesIsCut(t *testing.T) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	// Each argument is a pair of the one before it.
	body, previous := "IC1aTuuE", len("IC1a")
	for range 40 {
		back := "B" + string(digits[(previous-1)/62]) + string(digits[(previous-1)%62]) + "_"
		body, previous = body+"T"+back+back+"E", len(body)
	}
	if name, _, ok := rust.Demangle("_R"+body+"E", limit); !ok || len(name) != limit || !strings.HasPrefix(name, "a::<((), ()), (((), ()), ((), ()))") {
		t.Errorf("got %d bytes: %.100s", len(name), name)
	}
}
