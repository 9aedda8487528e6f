package kallsyms

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestKernelAnswersAsItsListDoes(t *testing.T) {
	testprog.NeedRoot(t)
	list, err := os.Open(RunningList)
	if err != nil {
		t.Fatal(err)
	}
	defer list.Close()
	start, end := Running().Base, Address(list, "_etext")
	_, _ = list.Seek(0, 0)
	table, live, random := New(list), &Live{}, rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		addr := start + random.Uint64N(end-start)
		if got, want := live.Symbols(addr, 0), table.Symbols(addr, 0); !slices.Equal(got, want) {
			t.Fatalf("%#x is %v, and in the list %v", addr, got, want)
		}
	}
	if got := live.Symbols(0x1000, 0); got != nil || live.table != nil {
		t.Errorf("a user's address is %v; the list was read: %v", got, live.table != nil)
	}
}
