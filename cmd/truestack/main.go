// Command truestack is a stack unwinder, symbolizer and profiler.
package main

import (
	"os"

	"github.com/truestack-dev/truestack/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
