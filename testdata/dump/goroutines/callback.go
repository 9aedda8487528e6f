package main

// void start_thread_in_c(void);
// void call_go(void);
// void wait_in_c(void);
import "C"

func init() {
	blockers = append(blockers, throughC, inC, fromC)
}

func fromC()    { C.start_thread_in_c() }
func throughC() { C.call_go() }
func inC()      { C.wait_in_c() }

//export calledFromC
func calledFromC() { <-never }
