package gdbremote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"
)

// ErrStillRunning reports that the target did not stop by itself in time, and has been halted.
var ErrStillRunning = errors.New("the target did not stop")

// watchQuietly keeps a process from noticing us. Its own signals reach it at once, and it is halted
// in non-stop mode: otherwise gdbserver sends SIGINT to the whole process group, which ends children.
func (c *Client) watchQuietly() {
	const lastSignal = 0x97
	var signals []string
	for signal := 1; signal <= lastSignal; signal++ {
		if signal != signalTrap {
			signals = append(signals, fmt.Sprintf("%x", signal))
		}
	}
	if !c.supports("QNonStop") || !c.supports("QPassSignals") {
		return
	}
	threads, _ := c.Threads()
	c.nonStop = c.accepts("QPassSignals:"+strings.Join(signals, ";")) && c.accepts("QNonStop:1")
	if c.nonStop {
		for _, thread := range threads {
			c.stopped[thread.ID] = Stop{Thread: thread.ID}
		}
	}
}

// LastStop returns the latest stop that the stub has reported.
func (c *Client) LastStop() Stop { return c.stop }

func (c *Client) awaitStop() {
	for c.running = true; c.running && c.err == nil; {
		if p := c.receive(); !c.absorb(p) && isRefusal(p.data) {
			c.fail(fmt.Errorf("it cannot halt or step its target (it says %q)", p.data))
		}
	}
}

// poll waits a while for one packet, and takes note of it.
func (c *Client) poll(wait time.Duration) {
	c.write(nil)
	_ = c.conn.SetReadDeadline(time.Now().Add(wait))
	for c.err == nil {
		next, err := c.in.Peek(1)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err != nil || next[0] != '+' {
			_ = c.conn.SetDeadline(time.Now().Add(Timeout))
			c.absorb(c.receive())
			return
		}
		_, _ = c.in.Discard(1)
	}
}

// drain collects the stops that wait behind a notification.
func (c *Client) drain() {
	for n := 0; c.notified && c.err == nil && n < 2*maxThreads; n++ {
		c.send("vStopped")
		p := c.receive()
		c.absorb(p)
		c.notified = string(p.data) != "OK"
	}
}

// Resume lets the whole target run.
func (c *Client) Resume() error {
	if c.nonStop {
		c.drain()
		clear(c.stopped)
		c.running = true
		c.request("vCont;c")
	} else {
		c.running = true
		c.send("c")
	}
	return c.err
}

// Halt stops the whole target.
func (c *Client) Halt() error {
	if !c.nonStop {
		if c.running {
			c.write([]byte{interruptByte})
			c.awaitStop()
		}
		return c.err
	}
	isRunning := func(t Thread) bool { _, ok := c.stopped[t.ID]; return !ok }
	// Threads may start and end meanwhile, and one that has ended reports no stop.
	for start := time.Now(); c.err == nil; c.poll(10 * time.Millisecond) {
		c.request("vCont;t")
		c.drain()
		if threads, _ := c.Threads(); len(threads) > 0 && !slices.ContainsFunc(threads, isRunning) {
			c.running = false
			break
		}
		if time.Since(start) > Timeout {
			c.fail(os.ErrDeadlineExceeded)
		}
	}
	return c.err
}

// Step runs one instruction of a thread. The other threads of a process run on.
func (c *Client) Step(ctx context.Context, thread string) error {
	if c.nonStop {
		c.drain()
		clear(c.stopped)
		c.request("vCont;s:" + thread + ";c")
	} else {
		c.send("s")
	}
	return c.await(ctx, thread)
}

// RunTo lets the target run until it is about to run the instruction at addr.
func (c *Client) RunTo(ctx context.Context, addr uint64, instructionSize int) error {
	// A hardware breakpoint changes no memory and works in flash. A process may have none to spare.
	kinds := []int{1, 0}
	if c.IsProcess() {
		slices.Reverse(kinds)
	}
	for _, kind := range kinds {
		if where := fmt.Sprintf("%d,%x,%x", kind, addr, instructionSize); c.accepts("Z" + where) {
			_ = c.Resume() // the error is kept
			err := c.await(ctx, "")
			if c.nonStop {
				hit := c.stop
				_ = c.Halt()
				c.stop = hit
			}
			c.request("z" + where)
			return cmp.Or(c.err, err)
		}
	}
	return cmp.Or(c.err, fmt.Errorf("the GDB stub at %s cannot set a breakpoint at %#x", c.address, addr))
}

// await waits for a thread, or any, to stop by itself. A stub in non-stop mode can show that it is
// alive meanwhile, so only there is the wait unlimited.
func (c *Client) await(ctx context.Context, thread string) error {
	const interval = 200 * time.Millisecond
	done := func() bool {
		if !c.nonStop {
			return !c.running
		}
		c.drain()
		_, ok := c.stopped[thread]
		return ok || thread == "" && len(c.stopped) > 0
	}
	c.running = true
	for start := time.Now(); c.err == nil && !done(); c.poll(interval) {
		switch waited := time.Since(start); {
		case ctx.Err() != nil, waited > Timeout && !c.nonStop:
			return cmp.Or(c.Halt(), ctx.Err(), ErrStillRunning)
		case waited > interval && c.nonStop && thread == "":
			c.request("qC")
		case waited > interval && c.nonStop && !c.accepts("T"+thread):
			return cmp.Or(c.err, ErrExited)
		}
	}
	return c.err
}

// Close lets the target run and hangs up. It tries to do so even if the stub has stopped answering.
func (c *Client) Close() error {
	defer c.conn.Close()
	const lastWords = 500 * time.Millisecond
	switch {
	case errors.Is(c.err, ErrExited):
		return nil
	case c.err != nil:
		// The stub finds this when it wakes. It may have the target running or halted by then.
		parting := append([]byte{interruptByte, '+'}, frame("c")...)
		if c.IsProcess() {
			parting = frame("D")
		}
		_ = c.conn.SetDeadline(time.Now().Add(lastWords))
		_, _ = c.conn.Write(parting)
	case c.IsProcess():
		_ = c.Halt() // the error is kept
		c.request("D")
		c.write(nil)
	case !c.running:
		// Detaching would do for QEMU, but OpenOCD leaves a target as it is then.
		_ = c.Resume()
	}
	// Closing with a reply unread resets the connection, and the stub could lose our last request.
	if tcp, ok := c.conn.(*net.TCPConn); ok && tcp.CloseWrite() == nil {
		_ = tcp.SetDeadline(time.Now().Add(lastWords))
		_, _ = io.Copy(io.Discard, tcp)
	}
	if errors.Is(c.err, ErrExited) {
		return nil
	}
	return c.err
}
