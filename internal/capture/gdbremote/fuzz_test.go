package gdbremote

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
)

// A script is a connection that says its bytes, whatever it is asked.
type script struct {
	net.Conn
	said io.Reader
}

func (s script) Read(data []byte) (int, error)  { return s.said.Read(data) }
func (script) Write(data []byte) (int, error)   { return len(data), nil }
func (script) Close() error                     { return nil }
func (script) SetDeadline(time.Time) error      { return nil }
func (script) SetReadDeadline(time.Time) error  { return nil }
func (script) SetWriteDeadline(time.Time) error { return nil }

// FuzzReplies frames each line as a packet, so that checksums do not hide the rest. One that starts
// with a space is sent as it is.
func FuzzReplies(f *testing.F) {
	const target = `l<target><feature name="org.gnu.gdb.arm.m-profile"><reg name="sp" bitsize="32" regnum="13"/><reg name="pc" bitsize="32"/></feature></target>`
	f.Add("PacketSize=1000;qXfer:features:read+\nT05thread:01;\nOK\n"+target+"\nm01,02\nl\nOK\n0*~0*~\n6d61696e\n0102}\x03\n +-%Stop:T02#00\nE01\nW00", uint8(0))
	f.Add("qXfer:auxv:read+;qXfer:libraries-svr4:read+;QNonStop+\nS05\nOK\nl\x09\x00\x00\x00\x01\x00\x00\x00\nOK\nOK\nm1\nl\nOK\n00xx", uint8(1))
	f.Fuzz(func(t *testing.T, replies string, cpu uint8) {
		var said bytes.Buffer
		for reply := range strings.SplitSeq(replies, "\n") {
			if strings.HasPrefix(reply, " ") {
				said.WriteString(reply)
			} else {
				said.Write(frame(reply))
			}
		}
		c := newClient(script{said: &said}, "script")
		defer c.Close()
		if c.greet(cpus.All()[int(cpu)%len(cpus.All())]) != nil {
			return
		}
		threads, _ := c.Threads()
		for _, thread := range threads {
			_, _ = c.Registers(thread.ID, true)
			c.Describe(thread)
		}
		if n, err := c.ReadAt(make([]byte, 300), 0x1000); n < 300 && err == nil {
			t.Errorf("read %d bytes of 300, with no error", n)
		}
		c.Libraries()
		_, _ = c.Resume(), c.Halt()
	})
}
