// Orders calls one function five times, each time on a stack that is too small for it.
package main

import "sync"

var total int

//go:noinline
func order(item, count, _, _, _, _, _, price int) {
	var ledger [4000]int
	ledger[item] = count * price
	total += ledger[total%len(ledger)]
}

//go:noinline
func customer(item int) { order(item, 11, 0, 0, 0, 0, 0, 3) }

func main() {
	for i := range 5 {
		var served sync.WaitGroup
		served.Go(func() { customer(i) })
		served.Wait()
	}
}
