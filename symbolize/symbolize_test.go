//go:build linux

package symbolize_test

import (
	"reflect"
	"runtime"
	"sync"
	"testing"

	"github.com/truestack-dev/truestack/symbolize"
)

func TestConcurrentLookups(t *testing.T) {
	file, err := symbolize.Open("/proc/self/exe", symbolize.Options{})
	if err != nil {
		t.Fatal(err)
	}
	start := reflect.ValueOf(runtime.GC).Pointer()
	var readers sync.WaitGroup
	for reader := range uintptr(4) {
		readers.Go(func() {
			for pc := start + reader; pc < start+40_000; pc += 13 {
				path, line := runtime.FuncForPC(pc).FileLine(pc)
				if got := file.Symbols(uint64(pc), 0); line > 0 && (len(got) == 0 || got[0].File != path || got[0].Line != line) {
					t.Errorf("%#x is %+v, but the runtime says %s:%d", pc, got, path, line)
					return
				}
			}
		})
	}
	readers.Wait()
	kept := file.Symbols(uint64(start), 0)
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	if after := file.Symbols(uint64(start), 0); after != nil || kept[0].Function != "runtime.GC" {
		t.Errorf("after Close, a lookup gives %v and an earlier one holds %v", after, kept)
	}
}
