package testprog

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Busy builds testdata/agent/busy.c.
func Busy(t testing.TB, flags ...string) string {
	t.Helper()
	return Compile(t, "gcc", append([]string{"-g", "-O2", Testdata("agent", "busy.c")}, flags...)...)
}

// An Agent is a running "truestack agent".
type Agent struct {
	Cmd     *exec.Cmd
	Address string // of its metrics

	t   testing.TB
	log string
}

// StartAgent returns once the agent is sampling. Env is added to ours.
func StartAgent(t testing.TB, env []string, args ...string) *Agent {
	t.Helper()
	cmd := exec.Command(Truestack(t), append([]string{"agent", "--log-format", "json", "--log-level", "debug", "--listen", ":0"}, args...)...)
	a := &Agent{Cmd: cmd, t: t, log: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(a.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), log
	Start(t, cmd)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the agent's log:\n%.4000s", a.Log())
		}
	})
	WaitFor(t, "the agent to start", func() bool { return len(a.Logged("sampling")) > 0 })
	a.Address = a.Logged("sampling")[0]["listen"].(string)
	return a
}

// Log returns all that the agent has written to standard error.
func (a *Agent) Log() string {
	text, _ := os.ReadFile(a.log)
	return string(text)
}

// Logged returns the records whose message starts so.
func (a *Agent) Logged(message string) (records []map[string]any) {
	a.t.Helper()
	for line := range strings.Lines(a.Log()) {
		var record map[string]any
		if !strings.HasSuffix(line, "\n") {
			break
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			a.t.Fatalf("the agent wrote %q", line)
		}
		if strings.HasPrefix(record["msg"].(string), message) {
			records = append(records, record)
		}
	}
	return records
}

// Get returns one of the agent's pages.
func (a *Agent) Get(path string) string {
	a.t.Helper()
	response, err := http.Get("http://" + a.Address + path)
	if err != nil {
		a.t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		a.t.Fatalf("%s: %s, %v", path, response.Status, err)
	}
	return string(page)
}

// Metric returns the value of a series, named with its labels.
func (a *Agent) Metric(series string) float64 {
	a.t.Helper()
	_, rest, _ := strings.Cut(a.Get("/metrics"), "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		a.t.Fatalf("there is no metric %s", series)
	}
	return value
}

// Await waits until a series has reached a value.
func (a *Agent) Await(series string, least float64) {
	a.t.Helper()
	WaitFor(a.t, series, func() bool { return a.Metric(series) >= least })
}

// Stop sends SIGTERM, and wants the agent to end well.
func (a *Agent) Stop() {
	a.t.Helper()
	if err := a.Cmd.Process.Signal(syscall.SIGTERM); err != nil {
		a.t.Fatal(err)
	}
	if err := a.Cmd.Wait(); err != nil {
		a.t.Fatal(err)
	}
}
