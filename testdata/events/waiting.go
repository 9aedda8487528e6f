// Goroutines wait in known ways, beside a pool with nothing to do.
package main

import (
	"context"
	"net"
	"runtime/pprof"
	"sync"
	"time"
)

//go:noinline
func wantLock(lock *sync.Mutex) {
	lock.Lock()
}

//go:noinline
func poolWorker(jobs chan int) {
	for range jobs {
	}
}

//go:noinline
func accept(listener net.Listener) {
	listener.Accept()
}

//go:noinline
func nap() {
	time.Sleep(time.Second)
}

func main() {
	var lock sync.Mutex
	lock.Lock()
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("wait", "mine")))
	go wantLock(&lock)
	go wantLock(&lock)
	jobs := make(chan int)
	for range 8 {
		go poolWorker(jobs)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go accept(listener)
	nap()
}
