package firmware_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/testprog/findings"
	"github.com/truestack-dev/truestack/internal/verify"
)

func verifyRemote(t *testing.T, stub, elf string, args ...string) (report verify.Report) {
	t.Helper()
	r := testprog.Try(t, nil, append([]string{"verify", "--remote", stub, "--elf", elf, "--format", "json"}, args...)...)
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil {
		t.Fatalf("%v\n%s", err, r.Stderr)
	}
	return report
}

func TestVerifyFollowsCortexMExceptions(t *testing.T) {
	for name, flags := range map[string]string{"integer": "-O2", "float": "-Os -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			firmware := testprog.BoardNamed("cortex-m").Build(t, "cortexm/exceptions.c", strings.Fields(flags)...)
			report := verifyRemote(t, firmware.BootHalted(t).Stub, firmware.ELF, "--steps", "400")
			// The program then switches to a thread, whose first frame was never called.
			if report.Exact < 100 || report.Exact+report.Consistent != 400 || report.Modules["[exception]"] == nil {
				t.Errorf("want 400 right stacks, with exceptions among them: %s", findings.Describe(&report))
			}
		})
	}
}
