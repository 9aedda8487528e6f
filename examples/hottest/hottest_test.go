// Package hottest_test shows a test that profiles a child, and asserts where its time goes.
package hottest_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/stack"
)

// The child is this very program, with a variable that makes it work in place of testing.
func TestMain(m *testing.M) {
	if os.Getenv("HOTTEST_CHILD") != "" {
		fmt.Println(countPrimes(1_500_000))
		return
	}
	m.Run()
}

func countPrimes(limit int) (count int) {
	for n := 2; n < limit; n++ {
		if isPrime(n) {
			count++
		}
	}
	return count
}

func isPrime(n int) bool {
	for divisor := 2; divisor*divisor <= n; divisor++ {
		if n%divisor == 0 {
			return false
		}
	}
	return true
}

func TestTimeGoesToThePrimeTest(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), "HOTTEST_CHILD=1")
	profile, err := truestack.RecordCommand(ctx, child, truestack.RecordOptions{})
	if os.Getenv("CI") == "" && (errors.Is(err, truestack.ErrPermission) || errors.Is(err, errors.ErrUnsupported)) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	spent := map[string]time.Duration{}
	for sample := range profile.Samples(stack.Filter{}) {
		if sample.Stack.Depth() > 0 {
			spent[sample.Stack.Frames[0].Name()] += time.Duration(sample.Value)
		}
	}
	ranked := slices.SortedFunc(maps.Keys(spent), func(a, b string) int { return int(spent[b] - spent[a]) })
	if len(ranked) == 0 || !strings.HasSuffix(ranked[0], ".isPrime") {
		t.Errorf("the time has gone to %v", spent)
	}
}
