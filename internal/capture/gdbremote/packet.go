package gdbremote

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

const (
	maxPacket = 1 << 20
	// A stub sends nothing between packets but acknowledgements, so this much else is another protocol.
	maxNoise = 4096

	interruptByte = 0x03
)

var (
	errChecksum = errors.New("its packets arrive damaged")
	errResend   = errors.New("our packets reach it damaged")
	errNotStub  = errors.New("it does not speak the GDB remote protocol")
)

// A packet is a reply, or a notification that the stub sent of its own accord.
type packet struct {
	data         []byte
	notification bool
}

func checksum(data []byte) (sum byte) {
	for _, b := range data {
		sum += b
	}
	return sum
}

func frame(command string) []byte {
	return fmt.Appendf(nil, "$%s#%02x", command, checksum([]byte(command)))
}

// readPacket skips acknowledgements, and returns errResend for a refusal.
func readPacket(r *bufio.Reader) (p packet, err error) {
	for noise := 0; ; noise++ {
		first, err := r.ReadByte()
		switch {
		case err != nil:
			return p, err
		case first == '-':
			return p, errResend
		case noise > maxNoise:
			return p, errNotStub
		}
		p.notification = first == '%'
		if p.notification || first == '$' {
			break
		}
	}
	var raw []byte
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull) && len(raw) <= maxPacket; {
		var part []byte
		part, err = r.ReadSlice('#')
		raw = append(raw, part...)
	}
	if len(raw) > maxPacket {
		return p, fmt.Errorf("%w: it sent a packet of over 1 MiB", errNotStub)
	} else if err != nil {
		return p, err
	}
	digits, err := r.Peek(2)
	if err != nil {
		return p, err
	}
	sum, err := strconv.ParseUint(string(digits), 16, 8)
	_, _ = r.Discard(2) // they are buffered
	raw = raw[:len(raw)-1]
	if err != nil || byte(sum) != checksum(raw) {
		return p, errChecksum
	}
	p.data, err = expand(raw)
	return p, err
}

// expand undoes run-length encoding and escapes.
func expand(raw []byte) ([]byte, error) {
	if !bytes.ContainsAny(raw, "*}") {
		return raw, nil
	}
	const repeatBias, escapeMask = 29, 0x20
	var data []byte
	for i := 0; i < len(raw); i++ {
		switch b := raw[i]; {
		case b != '*' && b != '}':
			data = append(data, b)
		case i+1 == len(raw) || len(data) > maxPacket || b == '*' && (len(data) == 0 || raw[i+1] < repeatBias):
			return nil, errNotStub
		case b == '}':
			i++
			data = append(data, raw[i]^escapeMask)
		default:
			i++
			data = append(data, bytes.Repeat(data[len(data)-1:], int(raw[i]-repeatBias))...)
		}
	}
	return data, nil
}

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
