package cli

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/truestack-dev/truestack/internal/symbols/sourcefile"
)

// sourceFlags say where source files are, and whether the page gets their text.
type sourceFlags struct {
	embedsSource bool
	places       sourcefile.Places
}

func (f *sourceFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.embedsSource, "embed-source", false, "put the source text of the sampled functions into the HTML page")
	flags.StringArrayVar(&f.places.Dirs, "source-dir", nil, "also look for source files in `DIR`; may repeat")
	flags.Func("source-map", "given `OLD=NEW`, look below the folder NEW for source files that were below OLD; may repeat", f.addMove)
}

func (f *sourceFlags) addMove(text string) error {
	old, moved, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("write it as OLD=NEW")
	}
	f.places.Moves = append(f.places.Moves, sourcefile.Move{Old: old, New: moved})
	return nil
}
