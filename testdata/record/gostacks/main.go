// Command gostacks spends a given time on one of the ways that Go changes stacks.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	modes = map[string]func(){
		"callers": callers, "systemstack": systemStack, "morestack": moreStack,
		"signal": signals, "vdso": clock, "fault": fault,
	}
	end  time.Time
	sink int
)

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	end = time.Now().Add(time.Duration(seconds * float64(time.Second)))
	modes[os.Args[1]]()
}

func running() bool { return time.Now().Before(end) }

// spin prints the runtime's own trace, root first, and then stays in that stack.
//
//go:noinline
func spin() {
	pcs := make([]uintptr, 100)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	var names []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		names = append([]string{frame.Function}, names...)
	}
	fmt.Println(strings.Join(names, ";"))
	for running() {
		for i := 0; i < 1000000; i++ {
			sink++
		}
	}
}

type stepper interface{ step() }

// Calling a value's method through an interface goes through a wrapper.
type value struct{ a, b, c int }

func (v value) step() { generic(v.a) }

func generic[T any](T) { inlined() }

func inlined() {
	sink++
	spin()
}

var dynamic stepper = value{1, 2, 3}

func callers() {
	done := make(chan bool)
	go func(s stepper) {
		defer close(done)
		defer s.step()
	}(dynamic)
	<-done
}

func fault() {
	defer func() {
		recover()
		spin()
	}()
	dereference(nil)
}

//go:noinline
func dereference(p *int) { sink = *p }

//go:noinline
func systemStack() {
	pcs := make([]uintptr, 100)
	for running() {
		runtime.Callers(0, pcs)
	}
}

func moreStack() {
	for done := make(chan bool); running(); <-done {
		go startGrowing(done)
	}
}

//go:noinline
func startGrowing(done chan bool) {
	grow(500)
	done <- true
}

//go:noinline
func grow(depth int) int {
	var pad [20]int
	if pad[depth%20] = depth; depth == 0 {
		return 0
	}
	return grow(depth-1) + pad[sink%20]
}

//go:noinline
func signals() {
	runtime.LockOSThread()
	for pid, tid := os.Getpid(), syscall.Gettid(); running(); {
		syscall.Tgkill(pid, tid, syscall.SIGWINCH)
	}
}

//go:noinline
func clock() {
	for running() {
	}
}
