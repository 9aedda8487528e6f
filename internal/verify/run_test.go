package verify_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/verify"
	"github.com/truestack-dev/truestack/internal/verify/stepper"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func source(name string) string { return testprog.Testdata("verify", name) }

type options struct {
	from         string
	after        time.Duration
	steps        int64
	framePointer bool
	env          []string
}

// run fails the test if the command does.
func run(t *testing.T, o options, args ...string) *verify.Report {
	t.Helper()
	_, restore := testprog.ShareOneCPU()
	defer restore()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append([]string{"HOME=/"}, o.env...)
	report, err := stepper.Verify(t.Context(), cmd, stepper.Options{From: o.from, After: o.after},
		verify.Options{Steps: o.steps, FramePointer: o.framePointer}, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func text(report *verify.Report) string {
	var b strings.Builder
	_ = report.WriteText(&b, false)
	return b.String()
}
