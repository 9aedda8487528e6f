// Goroutines with pprof labels: two that work, and four that wait in their own ways.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"time"
)

var sink int

type worker interface{ work() }

type apple struct{}
type berry struct{}

func spin() {
	for i := 0; i < 200000; i++ {
		sink += i
	}
}

func (apple) work() { spin() }
func (berry) work() { spin() }

//go:noinline
func serve(w worker) { w.work() }

// Each set of labels is new, and soon garbage.
func turn(w worker, fruit string, extra int) {
	pairs := []string{"fruit", fmt.Sprint(fruit), "service", "größe"}
	for i := 0; i < extra; i++ {
		pairs = append(pairs, fmt.Sprint("key", i), fmt.Sprint(i))
	}
	pprof.Do(context.Background(), pprof.Labels(pairs...), func(context.Context) { serve(w) })
}

//go:noinline
func receive(never chan int) { <-never }

//go:noinline
func lock(held *sync.Mutex) { held.Lock() }

// finalize runs on a goroutine that the runtime has started.
//
//go:noinline
func finalize() { <-make(chan int) }

// alternate waits three times as long in one place as in the other.
func alternate() {
	for {
		nap(10 * time.Millisecond)
		slumber(30 * time.Millisecond)
	}
}

//go:noinline
func nap(d time.Duration) { time.Sleep(d) }

//go:noinline
func slumber(d time.Duration) { time.Sleep(d) }

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	var held sync.Mutex
	held.Lock()
	// The others' waits are compared with this one, so it begins first.
	pprof.Do(context.Background(), pprof.Labels("role", "listener"), func(context.Context) { go receive(make(chan int)) })
	go lock(&held)
	go alternate()
	runtime.SetFinalizer(new([32]byte), func(*[32]byte) { finalize() })
	runtime.GC()
	time.Sleep(100 * time.Millisecond)
	fmt.Println("ready")
	for end := time.Now().Add(time.Duration(seconds * float64(time.Second))); time.Now().Before(end); {
		turn(apple{}, "apple", 0)
		turn(apple{}, "apple", 0)
		turn(berry{}, "berry", 10)
	}
}
