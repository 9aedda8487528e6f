package perfrecord

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture"
)

func flaggedMapping(t *testing.T, identity any) capture.Mapping {
	t.Helper()
	var body []byte
	for _, field := range []any{[2]uint32{7, 7}, [3]uint64{0x1000, 0x1000, 0}, identity, [2]uint32{5, 0}, []byte("/app\x00")} {
		var err error
		body, err = binary.Append(body, binary.LittleEndian, field)
		if err != nil {
			t.Fatal(err)
		}
	}
	_, m := (&Change{Kind: Mmap2, Misc: miscMmapBuildID, Body: body}).Mapping()
	return m
}

func TestFlagOfAnotherProfilerHidesNoInode(t *testing.T) {
	for _, major := range []uint32{0, 8, 254, 259} {
		file := capture.FileID{Major: major, Minor: 1, Inode: 1234, Generation: 0x9abcdef0}
		if m := flaggedMapping(t, file); m.File != file || m.BuildID != "" || m.Path != "/app" {
			t.Errorf("device %d gives %+v", major, m)
		}
	}
	for _, size := range []int{8, 16, 20} {
		identity := [24]byte{0: byte(size)}
		copy(identity[4:], strings.Repeat("\xab", size))
		if m := flaggedMapping(t, identity); m.BuildID != strings.Repeat("ab", size) || m.File != (capture.FileID{}) {
			t.Errorf("an ID of %d bytes gives %+v", size, m)
		}
	}
}
