//go:build linux

package perfevent

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
)

// The device and inode could pass for a build ID of eight bytes.
func TestLiveRecordHoldsAnInodeWhateverItsFlagSays(t *testing.T) {
	file := capture.FileID{Major: 8, Minor: 1, Inode: 1234}
	c := change{header: header{kind: unix.PERF_RECORD_MMAP2, misc: unix.PERF_RECORD_MISC_MMAP_BUILD_ID}}
	for _, field := range []any{[2]uint32{7, 7}, [3]uint64{0x1000, 0x1000, 0}, file, [2]uint32{5, 0}, []byte("/app\x00")} {
		var err error
		c.body, err = binary.Append(c.body, binary.LittleEndian, field)
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, m := c.record().Mapping(); m.File != file || m.BuildID != "" {
		t.Errorf("got %+v", m)
	}
}

func TestLaterMappingIsCutOutOfItsNeighbour(t *testing.T) {
	got := without([]capture.Mapping{{Start: 10, End: 50, Offset: 100}, {Start: 60, End: 70}}, 20, 30)
	want := []capture.Mapping{{Start: 10, End: 20, Offset: 100}, {Start: 30, End: 50, Offset: 120}, {Start: 60, End: 70}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
