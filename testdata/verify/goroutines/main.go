// Goroutines that grow their stacks, block, panic and collect garbage.
package main

import "runtime"

//go:noinline
func deep(n int) int {
	var pad [256]byte
	if pad[n%256] = 1; n == 0 {
		return 0
	}
	return deep(n-1) + int(pad[7])
}

//go:noinline
func recovers(p *int) (n int) {
	defer func() { _ = recover() }()
	return *p
}

//go:noinline
func work() {
	results := make(chan int)
	for i := range 3 {
		go func() { results <- deep(40*i) + recovers(nil) }()
	}
	for range 3 {
		<-results
	}
	runtime.GC()
}

func main() { work() }
