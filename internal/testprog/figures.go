package testprog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// WriteFigures replaces the part of a page under docs that is marked as a make target's.
func WriteFigures(t testing.TB, page, target, figures string) {
	t.Helper()
	path := filepath.Join(Root(), "docs", page)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	start, end := "<!-- make "+target+" writes from here -->\n\n", "<!-- to here -->"
	before, rest, _ := strings.Cut(string(text), start)
	_, after, ok := strings.Cut(rest, end)
	if !ok {
		t.Fatalf("%s has no place marked for make %s", path, target)
	}
	if err := os.WriteFile(path, []byte(before+start+figures+end+after), 0o644); err != nil {
		t.Fatal(err)
	}
}
