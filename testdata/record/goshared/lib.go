// A Go library that a C program loads.
package main

import "C"

import "time"

var sink int

//export goSpin
func goSpin(seconds float64) {
	for end := time.Now().Add(time.Duration(seconds * 1e9)); time.Now().Before(end); {
		for i := 0; i < 1000000; i++ {
			sink++
		}
	}
}

func main() {}
