package ruby

import (
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// root is the unwind.RuleSource of a function that starts on a stack of Ruby's making. Its table claims a caller.
type root struct{}

func (root) Rule(stack.PC) *unwind.Rule { return &unwind.Rule{End: stack.EndComplete} }

// Claims implements vm.Code.
func (i *interpreter) Claims() vm.Span {
	if len(i.roots) == 0 {
		return vm.Span{}
	}
	return vm.Span{Start: i.roots[0].Start, End: i.roots[len(i.roots)-1].End}.Moved(i.bias)
}

// Lookup implements vm.Code.
func (i *interpreter) Lookup(addr, _ uint64, mapping vm.Mapping) (codemap.Range[*unwind.Code], bool) {
	if mapping.Generated {
		return i.lookUpGenerated(addr, mapping)
	}
	if i.rootCode == nil {
		i.rootCode = unwind.NewCode(mapping.Code.Module(), root{})
	}
	if mapping.Code.Module() != i.rootCode.Module() { // another library has taken the interpreter's place
		return mapping.Range, false
	}
	between := mapping.Range
	for _, span := range i.roots {
		span = span.Moved(i.bias)
		switch {
		case span.Contains(addr):
			return codemap.Range[*unwind.Code]{Start: span.Start, End: span.End, Bias: mapping.Bias, Code: i.rootCode}, true
		case span.End <= addr:
			between.Start = max(between.Start, span.End)
		default:
			between.End = min(between.End, span.Start)
		}
	}
	return between, true
}
