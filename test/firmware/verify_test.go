package firmware_test

import (
	"encoding/json"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/verify"
)

func verifyRemote(t *testing.T, stub, elf string, args ...string) (report verify.Report) {
	t.Helper()
	r := run(t, nil, append([]string{"verify", "--remote", stub, "--elf", elf, "--format", "json"}, args...)...)
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		t.Fatalf("%v\n%s", err, r.stderr)
	}
	return report
}

func TestVerifyStartsAtTheEntryPoint(t *testing.T) {
	eachBoard(t, func(t *testing.T, board testprog.Board) {
		firmware := board.Build(t, "shapes.c", "-O2")
		machine := firmware.BootHalted(t)
		if report := verifyRemote(t, machine.Stub, firmware.ELF, "--steps", "300"); report.Exact != 300 {
			t.Errorf("want 300 exact stacks, got %+v", report)
		}
	})
}
