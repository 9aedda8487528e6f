//go:build linux && amd64

package dump

import (
	"cmp"
	"os"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func FuzzRuby(f *testing.F) {
	ruby := testprog.Need(f, cmp.Or(os.Getenv("TRUESTACK_FUZZ_RUBY"), "ruby"))
	fuzzRuntime(f, "Sleeper#rest", ruby, testprog.Testdata("ruby", "blocked.rb"), testprog.RubyExtension(f, ruby))
}
