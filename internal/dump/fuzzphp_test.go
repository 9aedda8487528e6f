//go:build linux && amd64

package dump

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func FuzzPHP(f *testing.F) {
	fuzzRuntime(f, "Text::__toString", testprog.Need(f, testprog.DebianPHP), "-n",
		"-d", "zend_extension=opcache", "-d", "opcache.enable_cli=1", "-d", "opcache.file_update_protection=0", "-d", "opcache.memory_consumption=16",
		"-d", "opcache.interned_strings_buffer=4", "-d", "opcache.jit=function", "-d", "opcache.jit_buffer_size=4M",
		testprog.Testdata("php", "blocked.php"))
}
