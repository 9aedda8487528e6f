package main

// void c_outer(void);
// void c_inner(void);
// void c_start_thread(void);
// void c_nothing(void);
import "C"

func init() {
	modes["callback"], modes["c-thread"], modes["crossings"] = callback, cThread, crossings
}

//go:noinline
func callback() { C.c_outer() }

//export goMiddle
func goMiddle() {
	grow(2000) // moves the goroutine's stack while C is on the system stack
	C.c_inner()
}

//export goInnermost
func goInnermost() { spin() }

func cThread() { C.c_start_thread() }

//go:noinline
func crossings() {
	for running() {
		for i := 0; i < 1000; i++ {
			C.c_nothing()
		}
	}
}

//export goNothing
func goNothing() {}
