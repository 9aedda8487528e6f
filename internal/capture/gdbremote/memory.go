package gdbremote

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
)

var errUnreadable = errors.New("the stub cannot read that memory")

// ReadAt reads the memory of a halted target. It gives what it can of a range that is partly unreadable.
func (c *Client) ReadAt(data []byte, offset int64) (n int, err error) {
	// Stubs refuse a whole request for one bad byte, and memory ends at a multiple of this.
	const boundary = 1024
	for careful := false; n < len(data); {
		addr, size := uint64(offset)+uint64(n), min(len(data)-n, c.readSize)
		toBoundary := int(boundary - addr%boundary)
		if careful {
			size = min(size, toBoundary)
		}
		reply := c.request(fmt.Sprintf("m%x,%x", addr, size))
		if isRefusal(reply) || len(reply) > 2*size {
			reply = nil
		}
		got, _ := hex.Decode(data[n:], reply) // what is not hex is not available
		n += got
		if got == 0 && size <= toBoundary || c.err != nil {
			return n, cmp.Or(c.err, errUnreadable)
		}
		careful = careful || got == 0
	}
	return n, nil
}
