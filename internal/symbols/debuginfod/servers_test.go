package debuginfod_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func TestServersAreReadAsElfutilsReadsThem(t *testing.T) {
	const buildID = "0123456789"
	whole := testprog.Compile(t, "gcc", "-g", "-Wl,--build-id=0x"+buildID, testprog.Testdata("agent", "busy.c"))
	stripped := whole + ".stripped"
	testprog.Run(t, "", "strip", "-o", stripped, whole)
	_, rest, _ := strings.Cut(testprog.Run(t, "", "nm", "--format=posix", whole), "\nmain T ")
	address := "0x" + strings.Fields(rest)[0]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/buildid/"+buildID+"/debuginfo" {
			http.NotFound(w, r)
			return
		}
		http.ServeFile(w, r, whole)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()

	t.Setenv("DEBUGINFOD_URLS", host)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	testprog.Run(t, "", "debuginfod-find", "debuginfo", buildID)

	const warning = "cannot check IMA signatures"
	for _, c := range []struct {
		list        string
		named, warn bool
	}{
		{host, true, false},
		{"user:secret@" + host + "/", true, false},
		{"ima:enforcing " + server.URL + " ima:ignore", true, true},
		{"ima:enforcing ima:other user:secret@" + host, true, true},
		{"ima:enforcing ima:ignore " + server.URL, true, false},
		{"ima:enforcing " + server.URL + "/empty ima:ignore", false, false},
		{"ima:enforcing ima:ignore", false, false},
	} {
		t.Setenv("DEBUGINFOD_URLS", c.list)
		t.Setenv("TRUESTACK_CACHE", t.TempDir())
		r := testprog.Succeed(t, "symbolize", "-e", stripped, address)
		if strings.Contains(r.Stdout, "main") != c.named || strings.Contains(r.Stderr, warning) != c.warn || (r.Stderr != "") != c.warn || strings.Contains(r.Stderr, "secret") {
			t.Errorf("%q gives:\n%s%s", c.list, r.Stdout, r.Stderr)
		}
	}
}
