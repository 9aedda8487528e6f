package python

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func TestOffsetsAreThoseOfTheHeaders(t *testing.T) {
	testprog.Each(t, "TRUESTACK_TEST_PYTHON", "/usr/bin/python3", func(t *testing.T, python string) {
		include := strings.TrimSpace(testprog.Run(t, "", python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"))
		program := testprog.Compile(t, "gcc", "-w", "-I"+include, "-I"+include+"/internal", testprog.Testdata("python", "offsets.c"))
		want := map[string]int64{}
		for line := range strings.Lines(testprog.Run(t, "", program)) {
			var name string
			var offset int64
			if _, err := fmt.Sscan(line, &name, &offset); err != nil {
				t.Fatal(err)
			}
			want[name] = offset
		}

		file, err := elf.Open(python)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		l, err := layoutOf(file)
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]int64{}
		all, publishing := l.column()
		for _, f := range l.fields() {
			if *f.offset != f.offsets[all] {
				t.Errorf("%s is published as %d, and listed as %d", f.name, *f.offset, f.offsets[all])
			}
			got[f.name] = *f.offset
			if publishing >= 0 {
				got["published."+f.name] = f.published[publishing]
			}
		}
		maps.DeleteFunc(got, func(_ string, offset int64) bool { return offset == none })
		if !maps.Equal(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	})
}

func TestDamagedOffsetsAreRefusedOrHarmless(t *testing.T) {
	for _, isFreeThreaded := range []bool{false, true} {
		usual := layout{minor: newestMinor, isFreeThreaded: isFreeThreaded}
		all, publishing := usual.column()
		published := append([]byte("xdebugpy"), make([]byte, 1024)...)
		var places []int64
		for _, f := range usual.fields() {
			*f.offset = f.offsets[all]
			if place := f.published[publishing]; place != none {
				binary.LittleEndian.PutUint64(published[place:], uint64(*f.offset))
				places = append(places, place)
			}
		}
		refused := 0
		for _, place := range places {
			for _, offset := range []uint64{0, 79, 4000, 1 << 63} {
				l, damaged := usual, slices.Clone(published)
				binary.LittleEndian.PutUint64(damaged[place:], offset)
				if l.adopt(damaged, publishing) != nil {
					refused++
					continue
				}
				(&interpreter{build: &build{layout: &l}, target: &vm.Target{}, tasks: &taskOffsets{}, planner: planner{hasShortcut: true}}).Plan()
				l.headerOf(make([]byte, l.codeEnd))
				intAt(make([]byte, l.frameSize()), l.frameCopy)
			}
		}
		if err := usual.adopt(published, publishing); err != nil || refused == 0 {
			t.Errorf("%d are refused, and the whole gives %v", refused, err)
		}
	}
}
