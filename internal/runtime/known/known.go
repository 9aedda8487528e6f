// Package known is the one list of the runtimes that truestack reads.
package known

import (
	"github.com/truestack-dev/truestack/internal/runtime/glibc"
	"github.com/truestack-dev/truestack/internal/runtime/golang"
	"github.com/truestack-dev/truestack/internal/runtime/hotspot"
	"github.com/truestack-dev/truestack/internal/runtime/jit"
	"github.com/truestack-dev/truestack/internal/runtime/php"
	"github.com/truestack-dev/truestack/internal/runtime/python"
	"github.com/truestack-dev/truestack/internal/runtime/ruby"
	v8 "github.com/truestack-dev/truestack/internal/runtime/v8"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// Runtimes are asked about an address in this order.
var Runtimes = []vm.Runtime{
	golang.Runtime{},
	hotspot.Runtime{},
	v8.Runtime{},
	python.Runtime{},
	ruby.Runtime{},
	php.Runtime{},
	jit.Runtime{}, // it answers for all generated code, so it follows those that know their own
}

// Libraries are the thread libraries whose locks a dump reads.
var Libraries = []vm.Library{glibc.Library{}}
