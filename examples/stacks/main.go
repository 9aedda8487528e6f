// Stacks prints the stack of every thread of a process or a core file, and what it waits for.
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
	for _, cycle := range dump.Deadlocks {
		fmt.Println("deadlock of the threads", cycle)
	}
	for _, thread := range dump.Threads {
		show("thread", thread)
	}
	for _, goroutine := range dump.Goroutines {
		show("goroutine", goroutine)
	}
	for _, task := range dump.Tasks {
		show("task", task)
	}
}

func show(noun string, thread truestack.Thread) {
	fmt.Printf("%s %d %q: %v\n", noun, thread.ID, thread.Name, thread.Stack.End)
	if lock := thread.WaitsFor; lock != nil {
		fmt.Printf("  waits for %s %q at %#x\n", lock.Kind, lock.Name, lock.Address)
		if lock.Owner != 0 {
			fmt.Println("  which is held by thread", lock.Owner)
		}
	}
	if thread.Wait > 0 {
		fmt.Println("  has waited for", thread.Wait)
	}
	if thread.Carrier != 0 {
		fmt.Println("  runs on thread", thread.Carrier)
	}
	for _, frame := range thread.Stack.Frames {
		fmt.Printf("  %s %s:%d\n", frame.Name(), frame.File, frame.Line)
	}
	if thread.Creator != nil {
		fmt.Println("  created by", thread.Creator.Name())
	}
}

func take(target string) (*truestack.Dump, error) {
	if pid, err := strconv.Atoi(target); err == nil {
		return truestack.DumpProcess(pid, truestack.Options{})
	}
	return truestack.DumpFile(target, truestack.Options{})
}
