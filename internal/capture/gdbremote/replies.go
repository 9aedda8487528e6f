package gdbremote

import (
	"bytes"
	"strconv"
)

// A Stop is why a thread, or the whole target, is no longer running.
type Stop struct {
	Thread string // empty if the stub does not say
}

// signalTrap is GDB's number for the signal of a breakpoint or a step.
const signalTrap = 5

func parseStop(data []byte) (stop Stop, ok bool) {
	if len(data) < 3 || data[0] != 'S' && data[0] != 'T' {
		return stop, false
	}
	_, err := strconv.ParseUint(string(data[1:3]), 16, 8) // its signal
	for field := range bytes.SplitSeq(data[3:], []byte(";")) {
		if id, ok := bytes.CutPrefix(field, []byte("thread:")); ok && isThreadID(string(id)) {
			stop.Thread = string(id)
		}
	}
	return stop, err == nil
}

func isExit(data []byte) bool {
	status, _, _ := bytes.Cut(data, []byte(";"))
	return 1 < len(status) && len(status) <= 3 && (data[0] == 'W' || data[0] == 'X')
}

func isConsoleOutput(data []byte) bool { return len(data)%2 == 1 && data[0] == 'O' }

// isRefusal reports whether a reply is an error, or says that the request is not supported. Data in
// hex can start with E too, but has an even length.
func isRefusal(data []byte) bool {
	return len(data) == 0 || data[0] == 'E' && (len(data) == 3 || bytes.HasPrefix(data, []byte("E.")))
}
