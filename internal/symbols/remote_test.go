package symbols_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// TestRealDebuginfod runs again in a network namespace that has only loopback, because the server
// listens on every address that it can see.
func TestRealDebuginfod(t *testing.T) {
	server := testprog.Need(t, "debuginfod")
	if os.Getenv("TRUESTACK_TEST_ISOLATED") == "" {
		testprog.NeedRoot(t)
		cmd := exec.Command("sh", "-c", `"$1" link set lo up && exec "$0" -test.run '^TestRealDebuginfod$'`, os.Args[0], testprog.Need(t, "ip"))
		cmd.Env, cmd.SysProcAttr = append(os.Environ(), "TRUESTACK_TEST_ISOLATED=1"), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		testprog.Output(t, cmd)
		return
	}
	path := build(t, "gcc -g"+chainSources, "cp prog twin", "mkdir served", "dwz -m served/common -M /nonexistent/common prog twin",
		"objcopy --only-keep-debug prog served/prog.debug", "strip prog")
	const address = "127.0.0.1:8002"
	daemon := exec.Command(server, "-p", "8002", "-d", ":memory:", "-F", filepath.Join(filepath.Dir(path), "served"))
	testprog.Start(t, daemon)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		// A probe that fails would mark the server as down, so wait until it listens.
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			t.Setenv("DEBUGINFOD_URLS", "http://"+address)
			t.Setenv("TRUESTACK_CACHE", t.TempDir())
			if open(t, path, symbols.Options{}).chains()["outer;middle;inner"] != nil {
				break
			}
		}
		if time.Now().After(deadline) {
			t.Fatal("the debug file and its supplement were never downloaded")
		}
	}
	_ = daemon.Process.Kill()
	cached := open(t, path, symbols.Options{})
	cached.wantChain(t)
	cached.wantNoWarning(t)
}

func TestDebuginfodFailures(t *testing.T) {
	path := build(t, "gcc -g"+chainSources, "cp prog whole", "strip -g prog", "gcc -g $S/folded.c -o other")
	whole := readFile(t, filepath.Join(filepath.Dir(path), "whole"))
	for _, c := range []struct {
		name, warning string
		requests      int32 // in two runs
		serve         http.HandlerFunc
	}{
		{"a miss is cached", "", 1, http.NotFound},
		{"an error is not", "503", 2, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }},
		{"another file", "another file", 2, func(w http.ResponseWriter, r *http.Request) {
			http.ServeFile(w, r, filepath.Join(filepath.Dir(path), "other"))
		}},
		{"too large", "DEBUGINFOD_MAXSIZE", 2, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 2<<20)) }},
		{"cut short", "EOF", 2, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(whole)))
			_, _ = w.Write(whole[:len(whole)/2])
		}},
		{"a stall is waited for once", "DEBUGINFOD_TIMEOUT", 1, func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(whole[:8192])
			<-r.Context().Done()
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				c.serve(w, r)
			}))
			defer server.Close()
			t.Setenv("TRUESTACK_CACHE", t.TempDir())
			t.Setenv("DEBUGINFOD_URLS", server.URL+"/"+t.Name()) // a port may be used again
			t.Setenv("DEBUGINFOD_MAXSIZE", "1000000")
			if c.warning == "DEBUGINFOD_TIMEOUT" {
				t.Setenv("DEBUGINFOD_TIMEOUT", "2")
			}
			s := open(t, path, symbols.Options{})
			s.want(t, "outer")
			open(t, path, symbols.Options{}).want(t, "outer")
			open(t, path, symbols.Options{Offline: true}).want(t, "outer")
			if warnings := strings.Join(s.warnings, "\n"); !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") || requests.Load() != c.requests {
				t.Errorf("got %d requests and warnings %q", requests.Load(), warnings)
			}
		})
	}
}

func TestDownloadShowsProgress(t *testing.T) {
	path := build(t, "gcc -g -Wl,--build-id=0x0123456789"+chainSources, "mkdir -p buildid/0123456789", "cp prog buildid/0123456789/debuginfo", "strip prog")
	cmd := exec.Command(testprog.Truestack(t), "symbolize", "-e", path, "1")
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=file://"+filepath.Dir(path), "DEBUGINFOD_PROGRESS=1", "TRUESTACK_CACHE="+t.TempDir())
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "downloading debug file 01234567") {
		t.Errorf("got %q, %v", out, err)
	}
}
