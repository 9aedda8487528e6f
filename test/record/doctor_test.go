package record_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestDoctorAgreesWithRecord(t *testing.T) {
	testprog.NeedRoot(t)
	for _, unprivileged := range []bool{false, true} {
		doctor := exec.Command(testprog.Truestack(t), "doctor")
		if unprivileged {
			testprog.DropPrivilege(doctor)
		}
		said := testprog.Output(t, doctor)
		for ability, flags := range map[string]string{
			"record whole stacks": "--capture bpf", "record by halting": "--capture ptrace", "record kernel time": "-e offcpu", "sample hardware": "-e cycles",
			"probe functions": "-e uprobe:libc.so.6:malloc", "probe tracepoints": "-e tracepoint:sched:sched_switch", "probe kernel": "-e kprobe:schedule",
		} {
			cmd, _ := (&testprog.Recording{Flags: strings.Fields(flags), Unprivileged: unprivileged}).Command(t, "--", "true")
			if works := cmd.Run() == nil; !strings.Contains(said, map[bool]string{true: "yes  ", false: " no  "}[works]+ability) {
				t.Errorf("record %s works: %v; the doctor says:\n%s", flags, works, said)
			}
		}
	}
}
