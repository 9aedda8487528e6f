package report_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// Each input is a few bytes and then no end, so only a limit can stop its reading.
func TestEndlessInputIsRefused(t *testing.T) {
	for name, test := range map[string]struct{ input, want string }{
		"a folded line":   {`echo 'a 1'; tr '\0' a </dev/zero`, "longer than 64 MiB"},
		"a zipped pprof":  {`{ printf '\012\004\010\001\020\002'; cat /dev/zero; } | gzip -1`, "larger than 512 MiB"},
		"a sample's name": {`printf '{"value":1,"end":"complete","frames":[]}\n{"name":"'; tr '\0' a </dev/zero`, "256 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			const caps = "ulimit -d 2500000; ulimit -t 60; "
			cmd := exec.Command("sh", "-c", "("+test.input+") 2>/dev/null | ("+caps+`exec "$0" report -)`, testprog.Truestack(t))
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), test.want) || strings.Count(string(out), "\n") != 1 {
				t.Errorf("want one line with %q, got %v and:\n%.500s", test.want, err, out)
			}
		})
	}
}
