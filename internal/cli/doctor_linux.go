package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/doctor"
	"github.com/truestack-dev/truestack/internal/output/terminal"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say what this kernel and user can do, and how to get the rest",
		Long: `Try each thing that truestack needs from the kernel, and give the remedy for each that fails.
It changes nothing and samples nothing. It exits with 1 if a plain "truestack record" would fail.`,
		Example: `  truestack doctor
  sudo truestack doctor`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			findings := doctor.Examine()
			if err := doctor.Write(os.Stdout, findings, terminal.Color(terminal.WantsColor(os.Stdout))); err != nil || findings[0].Err == nil {
				return err
			}
			return exitStatus(statusFailure)
		},
	}
}
