package stack_test

import (
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

func TestViews(t *testing.T) {
	for _, c := range []struct {
		stack string
		view  stack.View
		want  string
	}{
		{"main;glue/trampoline;js/jit;plt/trampoline", stack.ViewDefault, "plt js main"},
		{"main;glue/trampoline;js/jit;plt/trampoline", stack.ViewManaged, "js"},
		{"main;glue/trampoline;js/jit;plt/trampoline", stack.ViewRaw, "plt js glue main"},
		{"main/go;wrapper/trampoline;runtime.panicwrap/go", stack.ViewManaged, "runtime.panicwrap wrapper main"},
	} {
		p := profiletest.Parse(c.stack + " 1")
		var names []string
		for _, frame := range p.Stack(p.Samples[0].Stack, stack.Filter{View: c.view}, nil).Frames {
			names = append(names, frame.Name())
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s in view %v: got %q, want %q", c.stack, c.view, got, c.want)
		}
	}
}

// addressNames calls the code at 0x400fff "before", and everything else "after", inlined into "outer".
type addressNames struct{}

func (addressNames) Symbols(addr, _ uint64) []stack.Symbol {
	if addr == 0x400fff {
		return []stack.Symbol{{Function: "before"}}
	}
	return []stack.Symbol{{Function: "after"}, {Function: "outer"}}
}

func TestSymbolize(t *testing.T) {
	named := &stack.Module{Path: "/bin/app", Base: 0x400000, Symbols: addressNames{}}
	bare := &stack.Module{Path: "/lib/libz.so.1", Base: 0x1000}
	got := stack.Trace{End: stack.EndNoRule, Locations: []stack.Location{
		{Module: named, PC: stack.ExactPC(0x501000), Bias: 0x100000, Via: stack.ViaGuess},
		{Module: named, PC: stack.ReturnAddress(0x501000), Bias: 0x100000},
		{Module: bare, PC: stack.ReturnAddress(0x705a20), Bias: 0x700000},
		{PC: stack.ReturnAddress(0x42)},
	}}.Symbolize()
	type summary struct {
		name             string
		offset           uint64
		inlined, guessed bool
	}
	want := []summary{
		{"after", 0x1000, true, true}, {"outer", 0x1000, false, false}, {"before", 0x1000, false, false},
		{"libz.so.1+0x4a20", 0x4a20, false, false}, {"[unknown]", 0x42, false, false},
	}
	if got.Depth() != len(want) || got.End != stack.EndNoRule {
		t.Fatalf("got %+v", got)
	}
	for i, f := range got.Frames {
		if s := (summary{f.Name(), f.Offset(), f.Inlined, f.Guessed}); s != want[i] {
			t.Errorf("frame %d: got %+v, want %+v", i, s, want[i])
		}
	}
}

func TestEndNames(t *testing.T) {
	for end := stack.EndComplete; end <= stack.EndUnknown; end++ {
		var got stack.End
		if err := got.UnmarshalText([]byte(strings.ToUpper(end.String()))); err != nil || got != end {
			t.Errorf("%v reads back as %v, %v", end, got, err)
		}
	}
	for _, text := range []string{"", "done"} {
		if err := new(stack.End).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), "one of complete, depth-limit") {
			t.Errorf("%q: got %v, want a list of the reasons", text, err)
		}
	}
}

func TestLostTailCallsLieBetweenFramesThatStay(t *testing.T) {
	isMiddle := func(f *stack.Frame) bool { return f.Function == "middle" }
	for name, c := range map[string]struct {
		filter stack.Filter
		want   bool
	}{
		"hidden":  {stack.Filter{Hide: isMiddle}, true},
		"managed": {stack.Filter{View: stack.ViewManaged}, false},
		"skipped": {stack.Filter{Skip: func(f *stack.Frame) bool { return f.Function != "root" }}, false},
	} {
		frames := make([]stack.Frame, 3)
		for i, function := range []string{"leaf", "middle", "root"} {
			frames[i].Function = function
			frames[i].Kind = stack.KindJIT
		}
		frames[1].Kind = stack.KindNative
		frames[1].LostTailCalls = true
		kept := c.filter.Apply(stack.Stack{Frames: frames, End: stack.EndComplete}).Frames
		if got := kept[len(kept)-1].LostTailCalls; got != c.want {
			t.Errorf("%s: the root has the mark: %v", name, got)
		}
	}
}
