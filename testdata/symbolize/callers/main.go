// This program prints what its runtime says of the frames at addresses all over its code.
package main

import (
	"fmt"
	"reflect"
	"runtime"
)

type shape interface{ area() }

type square struct{ side, _ int }

// It is called through a wrapper for *square that the compiler makes.
func (s square) area() { twice(s.side) }

func twice[T any](T) { trace() }

//go:noinline
func trace() {
	pcs := make([]uintptr, 32)
	for frames, more := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)]), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		fmt.Printf("trace %#x %s at %s:%d\n", f.PC, f.Function, f.File, f.Line)
	}
}

var some shape = &square{side: 2}

func main() {
	some.area()
	first := reflect.ValueOf(runtime.GC).Pointer()
	for pc := first; pc < reflect.ValueOf(main).Pointer(); pc += 37 {
		if runtime.FuncForPC(pc+1).Entry() == pc+1 {
			continue // the runtime does not step back out of a function
		}
		// A lone pc is not expanded, so one that is in no function follows it.
		for frames, more := runtime.CallersFrames([]uintptr{pc + 1, 1}), true; more; {
			var f runtime.Frame
			if f, more = frames.Next(); f.Line > 0 {
				fmt.Printf("code %#x %s at %s:%d\n", pc, f.Function, f.File, f.Line)
			}
		}
	}
}
