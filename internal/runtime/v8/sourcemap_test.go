package v8

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

func TestSourceMapPastTheLimitIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.js.map")
	if os.WriteFile(path, nil, 0o600) != nil || os.Truncate(path, largestMap+1) != nil {
		t.Fatal("cannot make the file")
	}
	r := reader{target: &vm.Target{Origin: &vm.Origin{}}}
	if _, err := r.readFile(path); err == nil || !strings.Contains(err.Error(), "larger than 128 MiB") {
		t.Errorf("it gives %v", err)
	}
}
