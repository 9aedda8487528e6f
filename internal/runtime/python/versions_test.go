package python

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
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
