// Command truestack is the real one, with one more runtime.
package main

import (
	"os"

	"github.com/truestack-dev/truestack/internal/cli"
	"github.com/truestack-dev/truestack/internal/runtime/known"
	"github.com/truestack-dev/truestack/internal/runtime/toy"
)

func main() {
	known.Runtimes = append(known.Runtimes, toy.Runtime{})
	os.Exit(cli.Main(os.Args))
}
