package stack_test

import (
	"fmt"

	"github.com/truestack-dev/truestack/stack"
)

// methods names the code of an interpreter by the token of the method that it runs.
type methods []string

func (m methods) Symbols(_, token uint64) []stack.Symbol { return []stack.Symbol{{Function: m[token]}} }

// A runtime that walks its own frames still gets the filters, and a depth that agrees with them.
func Example() {
	interpreter := &stack.Module{Path: "vm", Symbols: methods{"Error.new", "parse", "main"}}
	library := &stack.Module{Path: "/lib/libvm.so", Base: 0x1000}
	trace := stack.Trace{End: stack.EndComplete, Locations: []stack.Location{
		{Module: interpreter, PC: stack.ExactPC(0x10), Token: 0, Kind: stack.KindInterpreted},
		{Module: interpreter, PC: stack.ReturnAddress(0x20), Token: 1, Kind: stack.KindInterpreted, Via: stack.ViaRuntime},
		{Module: interpreter, PC: stack.ReturnAddress(0x20), Token: 2, Kind: stack.KindInterpreted, Via: stack.ViaRuntime},
		{Module: library, PC: stack.ReturnAddress(0x7f001234), Bias: 0x7f000000, Via: stack.ViaGuess},
	}}
	filter := stack.Filter{Skip: func(f *stack.Frame) bool { return f.Function == "Error.new" }}
	s := filter.Apply(trace.Symbolize())
	for _, frame := range s.Frames {
		fmt.Printf("%s at %#x: %v, via %v\n", frame.Name(), frame.Offset(), frame.Kind, frame.Via)
	}
	fmt.Println("depth", s.Depth(), s.End, "exact", s.Exact())
	// Output:
	// parse at 0x20: interpreted, via runtime
	// main at 0x20: interpreted, via runtime
	// libvm.so+0x234 at 0x234: native, via guess
	// depth 3 complete exact false
}
