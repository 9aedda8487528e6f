package procfs

import (
	"maps"
	"strings"
	"testing"
)

const tcpTable = `  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 11 1
   1: B80D0120000000000000000002000000:C350 0000000000000000FFFF0000010200C0:01BB 01 0:0 00:0 0 0 0 12 1
`

func TestSocketsHaveBothEnds(t *testing.T) {
	got := map[string]Socket{}
	readSockets(strings.NewReader(tcpTable), "tcp", func(inode string, socket Socket) { got[inode] = socket })
	delete(got, "uid") // the heading, which is no descriptor's
	want := map[string]Socket{"11": {Name: "tcp 127.0.0.1:8080"}, "12": {Name: "tcp [2001:db8::2]:50000", Peer: "192.0.2.1:443"}}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

// FuzzSockets is there because a process chooses the path of its socket.
func FuzzSockets(f *testing.F) {
	f.Add(tcpTable)
	f.Add("0000000000000000: 00000002 00000000 00010000 0001 01 13 /run/a b\n")
	f.Fuzz(func(t *testing.T, table string) {
		for _, protocol := range []string{"tcp", "unix"} {
			readSockets(strings.NewReader(table), protocol, func(_ string, socket Socket) {
				if !strings.HasPrefix(socket.Name, protocol) {
					t.Errorf("got %+v", socket)
				}
			})
		}
	})
}
