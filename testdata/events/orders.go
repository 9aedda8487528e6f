// Orders calls one function five times.
package main

var total int

//go:noinline
func order(item, count int) { total += item * count }

func main() {
	for i := range 5 {
		order(i, 11)
	}
}
