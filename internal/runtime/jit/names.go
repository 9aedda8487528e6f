package jit

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	names "github.com/truestack-dev/truestack/internal/symbols/source"
	"github.com/truestack-dev/truestack/stack"
)

var (
	// "JS:*name /srv/app.js:3:14", where the mark gives the tier.
	v8Name = regexp.MustCompile(`^(?:JS|LazyCompile|Function|Script|Eval|InterpretedFunction):(?:[~^]|[*+]'?)?(?:((?:[gs]et )?\S*) (.*?)(?::(\d+)(?::\d+)?)?|(.*))$`)
	// "long pkg.Class.method(int, java.lang.String)"
	hotSpotName = regexp.MustCompile(`^[\w.$\[\]]+ ([^\s():]+\.[^\s():.]+)\([^()]*\)$`)
	// "py::Class.method:/srv/app.py"
	pythonName = regexp.MustCompile(`^py::([^:]*):(.*)$`)
)

// symbolNamed takes a function's bare name out of what the well-known runtimes call its code, so
// that the tiers of one function merge. The whole name is kept as the linkage name.
func symbolNamed(name string) stack.Symbol {
	symbol := stack.Symbol{Function: name}
	if m := v8Name.FindStringSubmatch(name); m != nil {
		symbol.Function, symbol.File = cmp.Or(m[1], m[4], "(anonymous)"), strings.TrimPrefix(m[2], "file://")
		symbol.StartLine, _ = strconv.Atoi(m[3]) // it may be missing
	} else if m := hotSpotName.FindStringSubmatch(name); m != nil {
		symbol.Function = m[1]
	} else if m := pythonName.FindStringSubmatch(name); m != nil {
		symbol.Function, symbol.File = m[1], m[2]
	} else if names.IsMangled(name) {
		symbol.Function = names.QualifiedName(name)
	}
	if symbol.Function != name {
		symbol.Linkage = name
	}
	return symbol
}
