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
