//go:build linux

package symbolize_test

import (
	"fmt"
	"log"
	"path/filepath"
	"reflect"

	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/symbolize"
)

func interpret() {}

func ExampleOpen() {
	file, err := symbolize.Open("/proc/self/exe", symbolize.Options{Warn: func(err error) { log.Print(err) }})
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	// By default Go programs are loaded at their own addresses.
	for _, symbol := range file.Symbols(uint64(reflect.ValueOf(interpret).Pointer()), 0) {
		fmt.Printf("%s at %s:%d\n", filepath.Base(symbol.Function), filepath.Base(symbol.File), symbol.Line)
	}
	// Output: symbolize_test.interpret at example_test.go:15
}

// compiledScript is what a runtime knows of the code that it has generated.
type compiledScript struct{}

// Symbols implements stack.SymbolSource. The first 0x40 bytes are square, inlined into area.
func (compiledScript) Symbols(addr, _ uint64) []stack.Symbol {
	if addr < 0x40 {
		return []stack.Symbol{{Function: "square", File: "shapes.toy", Line: 2}, {Function: "area", File: "shapes.toy", Line: 7}}
	}
	return []stack.Symbol{{Function: "area", File: "shapes.toy", Line: 8}}
}

// A runtime plugs in a source of its own, beside a file. One of its addresses gives two frames.
func Example_ownSource() {
	file, err := symbolize.Open("/proc/self/exe", symbolize.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	const scriptStart = 0x7f0000000000
	script := &stack.Module{Path: "shapes.toy", Symbols: compiledScript{}}
	program := &stack.Module{Path: "toy", Symbols: file}
	trace := stack.Trace{Locations: []stack.Location{
		{Module: script, Bias: scriptStart, PC: stack.ExactPC(scriptStart + 0x10), Kind: stack.KindJIT},
		{Module: program, PC: stack.ReturnAddress(uint64(reflect.ValueOf(interpret).Pointer()) + 1), Kind: stack.KindGo},
	}}
	for _, frame := range trace.Symbolize().Frames {
		fmt.Println(filepath.Base(frame.Function), filepath.Base(frame.File), frame.Line, frame.Inlined)
	}
	// Output:
	// square shapes.toy 2 true
	// area shapes.toy 7 false
	// symbolize_test.interpret example_test.go 15 false
}

// The build ID is what debuginfod and a distribution's debug packages know a file by.
func ExampleFile_BuildID() {
	file, err := symbolize.Open("/proc/self/exe", symbolize.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	fmt.Println(len(file.BuildID()), "hex digits")
	// Output: 40 hex digits
}
