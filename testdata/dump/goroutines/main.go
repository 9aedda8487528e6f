// Goroutines blocks in many ways, prints the runtime's own traces, and waits.
// With "crash" it then dumps a core; with "busy" it keeps the scheduler and the collector at work.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	never    = make(chan int)
	held     sync.Mutex
	spinning int32
	blockers = []func(){receive, receive, receive, send, lock, choose, sleep, read, poll, deep, panicking, withCallers}
	callers  = make(chan string, 1)
)

func receive() { inlined() }
func inlined() { <-never }
func send()    { make(chan int) <- 1 }
func lock()    { held.Lock() }
func sleep()   { time.Sleep(time.Hour) }
func deep()    { recurse(40) }

func choose() {
	select {
	case <-never:
	case <-time.After(time.Hour):
	}
}

func read() {
	var pipe [2]int
	syscall.Pipe(pipe[:])
	syscall.Read(pipe[0], make([]byte, 1))
}

func poll() {
	r, w, _ := os.Pipe()
	defer w.Close()
	r.Read(make([]byte, 1))
}

//go:noinline
func recurse(depth int) byte {
	var large [32 << 10]byte // the whole is more than a stack of unknown size is copied
	if depth == 0 {
		<-never
	} else {
		large[depth] = recurse(depth - 1)
	}
	return large[depth/2]
}

var nowhere *int

func panicking() {
	defer func() { <-never }()
	*nowhere = 1
}

// withCallers has a stack that only its thread's registers lead to.
func withCallers() { outer() }
func outer()       { spin() }

//go:noinline
func spin() {
	pcs := make([]uintptr, 64)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	var names []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		names = append(names, frame.Function)
	}
	callers <- strings.Join(names, " ")
	for {
		spinning++
	}
}

var garbage atomic.Value

//go:noinline
func grow(depth int) {
	if depth > 0 {
		grow(depth - 1)
	}
	garbage.Store(make([]byte, 4096))
}

func busy() {
	for {
		done := make(chan int)
		go func() { grow(200); time.Now(); done <- 1 }()
		<-done
	}
}

func main() {
	mode := strings.Join(os.Args[1:], "")
	if mode == "busy" {
		go busy()
		fmt.Println("ready")
		busy()
	}
	debug.SetTraceback("system")
	held.Lock()
	for _, blocker := range blockers {
		go blocker()
	}
	fmt.Println(<-callers)
	buffer := make([]byte, 1<<20)
	for {
		// All have settled when only we and the spinner can run, and the reader is in the kernel.
		traces := string(buffer[:runtime.Stack(buffer, true)])
		if strings.Count(traces, "[run") <= 2 && strings.Contains(traces, "syscall.Read(") {
			fmt.Printf("%s\nready\n", traces)
			break
		}
		time.Sleep(time.Millisecond)
	}
	if mode == "crash" {
		debug.SetTraceback("crash")
		panic("crash")
	}
	<-never
}
