package process

import (
	"iter"
	"slices"

	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// hostCode is a span of native code whose frames stand for a runtime's own. It gives the native rules,
// with the runtime as their host. Rules are cached by their code, so each process needs its own.
type hostCode struct {
	span   vm.Span
	host   unwind.Host
	saved  []unwind.Saved
	native *unwind.Code
	hosted *unwind.Code
}

func hostsOf(parts iter.Seq[vm.Frames]) (codes []hostCode) {
	for part := range parts {
		for _, hosted := range part.Hosts() {
			codes = append(codes, hostCode{span: hosted.Span, host: hosted.Host, saved: hosted.Saved})
		}
	}
	return codes
}

// lookup takes the mapping of an address in the span.
func (h *hostCode) lookup(mapping *vm.Mapping) (codemap.Range[*unwind.Code], bool) {
	if mapping.Generated {
		return mapping.Range, false
	}
	if h.native == nil {
		h.native = mapping.Code
		h.hosted = unwind.NewCode(mapping.Code.Module(), h)
	}
	// Another library may have taken the interpreter's place.
	isHost := mapping.Code == h.native
	return codemap.Range[*unwind.Code]{Start: h.span.Start, End: h.span.End, Bias: mapping.Bias, Code: h.hosted}, isHost
}

func (h *hostCode) Rule(pc stack.PC) *unwind.Rule {
	rule := *h.native.Rule(pc)
	rule.Host = h.host
	rule.Saved = slices.Concat(rule.Saved, h.saved)
	return &rule
}
