package dump_test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// connect returns one end of a connection to a listener of our own.
func connect(t *testing.T, network, address string) (end *os.File, own, peer string) {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	client, err := net.Dial(network, listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	end, err = client.(interface{ File() (*os.File, error) }).File()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { end.Close() })
	return end, client.LocalAddr().String(), listener.Addr().String()
}

func TestSystemCallsAndProgress(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(dir+"/fifo", 0o600); err != nil {
		t.Fatal(err)
	}
	tcp, tcpOwn, tcpPeer := connect(t, "tcp", "127.0.0.1:0")
	unix, _, unixPeer := connect(t, "unix", dir+"/socket")
	cmd := exec.Command("sh", "-c", `exec "$0" 3<>"$1"`, compile(t, "gcc", "progress.c"), dir+"/fifo")
	cmd.ExtraFiles = []*os.File{nil, tcp, unix}
	pid, _ := startNamed(t, cmd)
	testprog.WaitFor(t, "the threads", func() bool {
		threads := testprog.Dump(t, "--no-symbols", pid).Threads
		unnamed := slices.ContainsFunc(threads[1:], func(thread testprog.DumpedThread) bool { return thread.Name == "prog" })
		return !unnamed && !slices.ContainsFunc(threads[:5], func(thread testprog.DumpedThread) bool { return thread.Syscall.Name == "" })
	})

	got := map[string]string{}
	for _, thread := range testprog.Dump(t, "--samples", "8", pid).Threads {
		got[thread.Name] = thread.Progress
		if call := thread.Syscall; thread.Progress == "stuck" {
			kind, _, _ := strings.Cut(call.Path, ":")
			got[thread.Name] = strings.Join(strings.Fields(fmt.Sprintln("stuck in", call.Name, call.FD, kind, call.Socket, call.Peer)), " ")
		}
	}
	want := map[string]string{
		"prog": "stuck in futex 0", "sleeping": "stuck in clock_nanosleep 0", "on_fifo": "stuck in read 3 " + dir + "/fifo",
		"on_tcp": "stuck in recvfrom 4 socket tcp " + tcpOwn + " " + tcpPeer, "on_unix": "stuck in poll 5 socket unix " + unixPeer,
		"spinning": "spinning", "yielding": "spinning", "working": "busy", "napping": "waking",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if text := testprog.Succeed(t, "dump", pid).Stdout; !strings.Contains(text, "  in recvfrom on descriptor 4: tcp "+tcpOwn+" to "+tcpPeer+"\n") {
		t.Errorf("the text is:\n%s", text)
	}
	testprog.Refuse(t, "from 1 to 1000", "dump", "--samples", "1001", pid)
	testprog.Refuse(t, "for a running process", "dump", "--samples", "2", "core")
}
