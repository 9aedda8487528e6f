package mapped

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLinksStayInsideTheRoot(t *testing.T) {
	root := t.TempDir()
	if err := os.MkdirAll(root+"/usr/lib64", 0o755); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"lib64": "usr/lib64", "usr/lib64/ld.so": "/usr/real.so", "usr/up": "../../../etc", "loop": "/loop"} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{
		"/lib64/ld.so": root + "/usr/real.so", "/usr/up/passwd": root + "/etc/passwd", "/lib64/../bin/sh": root + "/usr/bin/sh", "/loop": "",
	} {
		if got := PathIn(root, name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
