package python

import "slices"

// outermost is what a walk has shown of a thread that threading has started. Its first frame is that of
// Thread._bootstrap, which lasts as long as the thread does and has the Thread as its first variable.
type outermost struct {
	walk          uint64 // as the target counts them
	frame         uint64
	state, serial uint64
}

// ThreadName implements vm.ThreadNamer. The main thread keeps the name of its process.
func (i *interpreter) ThreadName() (name string, ok bool) {
	if i.outermost.walk != i.target.Walks || i.outermost.state == 0 {
		return "", false
	}
	thread := i.word(i.outermost.frame, i.frameLocals) & referenceBits
	value := i.attribute(thread, "_name")
	if i.flagsOfType(value)&makesStrings == 0 {
		return "", false
	}
	name = i.str(value)
	return name, name != "" && i.threadLivesOn()
}

// threadLivesOn is asked last. A new thread can have every address of one that has ended, but not its serial number.
func (i *interpreter) threadLivesOn() bool {
	state := i.outermost.state
	link := i.word(state, i.threadInterpreter) + uint64(i.firstThread)
	if previous := i.word(state, i.previousThread); previous != 0 {
		link = previous + uint64(i.nextThread)
	}
	return i.Word(link) == state && i.word(state, i.threadSerial) == i.outermost.serial
}

// interpreterStates returns the main interpreter's and those of the subinterpreters.
func (i *interpreter) interpreterStates() (states []uint64) {
	const mostInterpreters = 1024
	state := i.word(i.runtime+i.bias, i.firstInterpreter)
	for state != 0 && len(states) < mostInterpreters && !slices.Contains(states, state) {
		states = append(states, state)
		state = i.word(state, i.nextInterpreter)
	}
	return states
}
