// Package gdbremote is a client of the GDB remote serial protocol over TCP. It halts, steps and
// resumes a target, and reads its registers and memory. It never writes either.
package gdbremote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/arch"
)

// Timeout is how long a stub has to answer one request.
const Timeout = 5 * time.Second

// ErrExited reports that the target's program has ended.
var ErrExited = errors.New("the target has exited")

// A Client is a connection to a stub. After a failure of the connection every call fails at once.
// It is not safe for concurrent use.
type Client struct {
	address string
	conn    net.Conn
	in      *bufio.Reader
	out     *bufio.Writer
	last    []byte // the last packet sent, in case it is asked for again
	err     error

	noAcks   bool
	features map[string]string
	readSize int
	layout   *registerLayout
	auxv     map[uint64]uint64

	selected string // the thread that registers are read from
	stop     Stop   // the latest
	running  bool
	// In non-stop mode threads stop one by one, and each is reported by a notification.
	nonStop  bool
	notified bool
	stopped  map[string]Stop
}

// Dial connects to a stub, which halts its target. The caller must call Close to let it run again.
func Dial(ctx context.Context, address string, cpu arch.CPU) (*Client, error) {
	conn, err := (&net.Dialer{Timeout: Timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		if failure, ok := errors.AsType[*net.OpError](err); ok {
			err = failure.Err
		}
		return nil, fmt.Errorf("cannot reach a GDB stub at %s: %w; start QEMU with -gdb, or the probe's GDB server", address, err)
	}
	c := newClient(conn, address)
	if err := c.greet(cpu); err != nil {
		_ = c.Close() // the first error says more
		return nil, err
	}
	return c, nil
}

func newClient(conn net.Conn, address string) *Client {
	return &Client{
		address: address, conn: conn, in: bufio.NewReaderSize(conn, 64<<10), out: bufio.NewWriter(conn),
		features: map[string]string{}, stopped: map[string]Stop{},
	}
}

func (c *Client) greet(cpu arch.CPU) error {
	// Without xmlRegisters, gdbserver does not describe the registers of x86.
	for feature := range strings.SplitSeq(string(c.request("qSupported:swbreak+;hwbreak+;xmlRegisters=i386")), ";") {
		if name, value, ok := strings.Cut(feature, "="); ok {
			c.features[name] = value
		} else if name, ok := strings.CutSuffix(feature, "+"); ok {
			c.features[name] = "+"
		}
	}
	const smallestRead, largestRead, framing = 64, 16 << 10, 8
	size, _ := strconv.ParseInt(c.features["PacketSize"], 16, 32)
	c.readSize = min(max((int(size)-framing)/2&^(smallestRead-1), smallestRead), largestRead)
	c.noAcks = c.supports("QStartNoAckMode") && c.accepts("QStartNoAckMode")
	c.send("?")
	c.awaitStop()
	c.request("Hg0")
	c.readAuxv(cpu.Layout().WordSize)
	var err error
	c.layout, err = newRegisterLayout(cpu, c.describeTarget())
	if c.err != nil {
		return c.err
	} else if err != nil {
		return fmt.Errorf("cannot use the GDB stub at %s: %w", c.address, err)
	}
	if c.IsProcess() {
		c.watchQuietly()
	}
	return c.err
}

func (c *Client) supports(feature string) bool { return c.features[feature] == "+" }

// Err returns what ended the connection, or nil.
func (c *Client) Err() error { return c.err }

func (c *Client) fail(err error) {
	_, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case c.err != nil:
	case errors.Is(err, ErrExited):
		c.err = err
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.err = fmt.Errorf("the GDB stub at %s did not answer within %v; check that no debugger is connected to it, and that the target is running", c.address, Timeout)
	case errors.Is(err, io.EOF) || isNetwork:
		c.err = fmt.Errorf("the GDB stub at %s hung up", c.address)
	default:
		c.err = fmt.Errorf("cannot use the GDB stub at %s: %w", c.address, err)
	}
}

func (c *Client) send(command string) {
	c.last = frame(command)
	c.write(c.last)
}

// write starts the time that the stub has to answer.
func (c *Client) write(data []byte) {
	if c.err != nil {
		return
	}
	_ = c.conn.SetDeadline(time.Now().Add(Timeout)) // a closed connection fails below
	_, _ = c.out.Write(data)                        // the error is kept for Flush
	if err := c.out.Flush(); err != nil {
		c.fail(err)
	}
}

// receive returns the next packet. Its acknowledgement travels with whatever is sent next.
func (c *Client) receive() packet {
	const maxRetries = 3
	for retries := 0; c.err == nil; retries++ {
		err := c.out.Flush()
		var p packet
		if err == nil {
			p, err = readPacket(c.in)
		}
		mayRetry := !c.noAcks && retries < maxRetries
		switch {
		case errors.Is(err, errResend) && mayRetry:
			_, _ = c.out.Write(c.last)
		case errors.Is(err, errChecksum) && mayRetry:
			_ = c.out.WriteByte('-')
		case err != nil:
			c.fail(err)
		default:
			if !c.noAcks && !p.notification {
				_ = c.out.WriteByte('+')
			}
			return p
		}
	}
	return packet{}
}

// absorb takes note of a packet that answers no request, and reports whether it was one.
func (c *Client) absorb(p packet) bool {
	data := p.data
	if p.notification {
		var isStop bool
		data, isStop = bytes.CutPrefix(data, []byte("Stop:"))
		c.notified = c.notified || isStop
	}
	stop, isStop := parseStop(data)
	switch {
	case isExit(data):
		c.fail(ErrExited)
	case isStop:
		c.stop, c.running, c.selected = stop, false, ""
		if c.nonStop && len(c.stopped) < maxThreads {
			c.stopped[stop.Thread] = stop
		}
	}
	return isStop || p.notification || isConsoleOutput(data)
}

// request returns the reply to a command, or nil if the connection has failed.
func (c *Client) request(command string) []byte {
	for c.send(command); c.err == nil; {
		if p := c.receive(); !c.absorb(p) && c.err == nil {
			return p.data
		}
	}
	return nil
}

func (c *Client) accepts(command string) bool { return string(c.request(command)) == "OK" }

// transfer reads a whole object, such as "features", or returns nil.
func (c *Client) transfer(object, annex string) (data []byte) {
	const largest, longest = 4 << 20, 4 * Timeout
	if !c.supports("qXfer:"+object+":read") || strings.ContainsAny(annex, "$#}*") {
		return nil
	}
	for start := time.Now(); len(data) < largest && time.Since(start) < longest; {
		reply := c.request(fmt.Sprintf("qXfer:%s:read:%s:%x,%x", object, annex, len(data), 2*c.readSize))
		switch {
		case bytes.HasPrefix(reply, []byte("l")):
			return append(data, reply[1:]...)
		case len(reply) < 2 || reply[0] != 'm':
			return nil
		}
		data = append(data, reply[1:]...)
	}
	return nil
}
