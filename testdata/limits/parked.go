// Two goroutines wait: one below less than 1 MiB of stack, and one below more.
package main

import (
	"os"
	"time"
)

//go:noinline
func descend(kibibytes int, arrived chan<- bool) byte {
	var room [32 << 10]byte
	room[kibibytes] = 1
	if kibibytes == 0 {
		arrived <- true
		time.Sleep(time.Hour)
	}
	return descend(kibibytes-len(room)>>10, arrived) + room[kibibytes/2]
}

func within(arrived chan<- bool) { descend(960, arrived) }

func past(arrived chan<- bool) { descend(1056, arrived) }

func main() {
	arrived := make(chan bool)
	go within(arrived)
	go past(arrived)
	<-arrived
	<-arrived
	os.Stdout.WriteString("ready\n")
	time.Sleep(time.Hour)
}
