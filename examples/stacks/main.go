// Stacks prints the stack of every thread of a process or a core file.
//
//	go run ./examples/stacks PID
//	go run ./examples/stacks CORE
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/truestack-dev/truestack"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: stacks PID|CORE")
	}
	dump, err := take(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for _, thread := range dump.Threads {
		fmt.Printf("thread %d %q: %v\n", thread.ID, thread.Name, thread.Stack.End)
		for _, frame := range thread.Stack.Frames {
			fmt.Printf("  %s %s:%d\n", frame.Name(), frame.File, frame.Line)
		}
	}
}

func take(target string) (*truestack.Dump, error) {
	if pid, err := strconv.Atoi(target); err == nil {
		return truestack.DumpProcess(pid, truestack.Options{})
	}
	return truestack.DumpFile(target, truestack.Options{})
}
