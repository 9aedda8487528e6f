package agent_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestRefusedUprobeNamesItsCapability(t *testing.T) {
	t.Parallel()
	testprog.NeedRoot(t)
	withBPFOnly := func(args ...string) (string, error) {
		cmd := exec.Command(testprog.Need(t, "setpriv"), append([]string{"--bounding-set", "-all,+bpf,+perfmon", testprog.Truestack(t)}, args...)...)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	recorded, err := withBPFOnly("record", "-e", "uprobe:main", "-o", t.TempDir()+"/out.folded", "--", testprog.Busy(t), "1", "1")
	if err == nil {
		t.Skip("this kernel gives uprobes to CAP_PERFMON")
	}
	examined, _ := withBPFOnly("doctor")
	for _, text := range []string{recorded, examined} {
		if !strings.Contains(text, "CAP_SYS_ADMIN") || strings.Contains(text, "yes  probe functions") {
			t.Errorf("the remedy is missing from:\n%s", text)
		}
	}
	if !strings.Contains(examined, " no  walk and name other users' programs") {
		t.Errorf("doctor says:\n%s", examined)
	}
}
