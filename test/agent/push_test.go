// Package agent_test runs "truestack agent". The tests against a real receiver are in test/otel.
package agent_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// watch starts a busy program and an agent on it.
func watch(t *testing.T, env []string, flags ...string) *testprog.Agent {
	t.Helper()
	target := exec.Command(testprog.Busy(t), "1")
	testprog.Start(t, target)
	return testprog.StartAgent(t, env, append([]string{"-p", fmt.Sprint(target.Process.Pid), "--interval", "150ms", "-F", "199"}, flags...)...)
}

// A script is a server that gives its answers in turn, and then accepts everything.
type script struct {
	answers []http.HandlerFunc

	mu     sync.Mutex
	bodies []string
	times  []time.Time
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if turn := len(s.bodies); turn < len(s.answers) {
		s.answers[turn](w, r)
	}
	s.bodies, s.times = append(s.bodies, string(body)), append(s.times, time.Now())
}

func status(code int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(code)
	}
}

func TestOnlyWhatTheProtocolAllowsIsRetried(t *testing.T) {
	t.Parallel()
	partial, _ := proto.Marshal(&collector.ExportProfilesServiceResponse{
		PartialSuccess: &collector.ExportProfilesPartialSuccess{RejectedProfiles: 3, ErrorMessage: "too old"},
	})
	s := &script{answers: []http.HandlerFunc{
		status(429, "Retry-After", "2"), status(200),
		status(502), status(500),
		status(503), status(400),
		status(504), func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(partial) },
		status(307, "Location", "/elsewhere"),
	}}
	server := httptest.NewServer(s)
	defer server.Close()
	agent := watch(t, nil, "--push", server.URL, "--interval", "500ms")
	agent.Await("truestack_intervals_delivered_total", 3)
	for series, want := range map[string]float64{
		`truestack_intervals_dropped_total{reason="refused"}`: 3, "truestack_push_failures_total": 7, "truestack_rejected_profiles_total": 3,
	} {
		if got := agent.Metric(series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	agent.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for turn, again := range []bool{true, false, true, false, true, false, true, false, false} {
		if (s.bodies[turn] == s.bodies[turn+1]) != again {
			t.Errorf("after answer %d, sending the same again should be %v", turn, again)
		}
	}
	if waited := s.times[1].Sub(s.times[0]); waited < 2*time.Second || !strings.Contains(agent.Log(), "too old") {
		t.Errorf("it waited %v for Retry-After, or did not log the partial success", waited)
	}
}

func writePEM(t *testing.T, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSecretsReachTheStoreOverTLSAndNotTheLog(t *testing.T) {
	t.Parallel()
	echo := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Key") != "Bearer secret-one" || r.URL.String() != "/ingest?token=secret-two" {
				t.Errorf("the store got %v with %v", r.URL, r.Header)
			}
			http.Error(w, fmt.Sprint("echo ", r.URL, r.Header), code)
		}
	}
	server := httptest.NewUnstartedServer(&script{answers: []http.HandlerFunc{echo(503), echo(401)}})
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificate := writePEM(t, "CERTIFICATE", server.Certificate().Raw)
	url := "https://user:secret-three@" + server.Listener.Addr().String() + "/ingest?token=secret-two"
	env := []string{"OTEL_EXPORTER_OTLP_HEADERS=X-Key=wrong", "OTEL_EXPORTER_OTLP_PROFILES_HEADERS=X-Key=Bearer%20secret-one"}

	distrusting := watch(t, env, "--push", url, "--spool", t.TempDir())
	distrusting.Await("truestack_push_failures_total", 1)
	distrusting.Stop()
	trusting := watch(t, append(env, "OTEL_EXPORTER_OTLP_CERTIFICATE="+certificate, "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE="+certificate,
		"OTEL_EXPORTER_OTLP_CLIENT_KEY="+writePEM(t, "PRIVATE KEY", key)), "--push", url)
	trusting.Await("truestack_intervals_delivered_total", 1)
	trusting.Stop()
	const basicCredentials = "dXNlcjpzZWNyZXQtdGhyZWU"
	log := distrusting.Log() + trusting.Log()
	if strings.Contains(log, "secret-") || strings.Contains(log, basicCredentials) || !strings.Contains(log, "unknown authority") || !strings.Contains(log, "echo") {
		t.Error("the log holds a secret, or not the causes")
	}
}

func TestFullSpoolDropsTheOldestAndCountsThem(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(status(503))
	defer server.Close()
	spool := t.TempDir()
	agent := watch(t, nil, "--push", server.URL, "--spool", spool, "--max-disk", "4K")
	agent.Await(`truestack_intervals_dropped_total{reason="spool-full"}`, 2)
	if size := agent.Metric("truestack_disk_bytes"); size > 4096 || agent.Get("/healthz") != "ok\n" {
		t.Errorf("the spool holds %v bytes, or the agent is not healthy", size)
	}
	agent.Stop()
	files, _ := os.ReadDir(spool)
	accounted := len(files)
	for _, record := range agent.Logged("profiles were dropped") {
		accounted += int(record["count"].(float64))
	}
	if finished := len(agent.Logged("interval finished")); accounted != finished {
		t.Errorf("%d intervals were finished, and %d are kept or counted as dropped", finished, accounted)
	}
}

func TestTerminationFlushesTheUnfinishedInterval(t *testing.T) {
	t.Parallel()
	s := &script{}
	server := httptest.NewServer(s)
	defer server.Close()
	agent := watch(t, nil, "--push", server.URL, "--interval", "1h")
	agent.Await("truestack_samples_total", 1)
	agent.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.bodies) != 1 {
		t.Errorf("%d requests arrived", len(s.bodies))
	}
}

func TestUnwritableSpoolDoesNotStopThePush(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(&script{})
	defer server.Close()
	spool := filepath.Join(t.TempDir(), "spool")
	agent := watch(t, nil, "--push", server.URL, "--spool", spool)
	testprog.WaitFor(t, "a file to take the spool's place", func() bool { return os.RemoveAll(spool) == nil && os.WriteFile(spool, nil, 0o600) == nil })
	agent.Await("truestack_intervals_delivered_total", agent.Metric("truestack_intervals_total")+3)
	if len(agent.Logged("cannot spool")) == 0 {
		t.Error("it did not say that the spool is unusable")
	}
}

func TestRefusalsAreOneLineAndRepeatNoSecret(t *testing.T) {
	t.Parallel()
	self := "-p " + fmt.Sprint(os.Getpid())
	push := self + " --push http://127.0.0.1:1"
	for _, test := range []struct{ env, flags, want string }{
		{"", self, "give --push URL or --dir DIR"},
		{"", "--dir d", "give one of -p PID"},
		{"", push + " --dir d", "leave out one"},
		{"", self + " --push user:secret@127.0.0.1:1", "starts with http://"},
		{"", self + " --dir /dev/null/d", "cannot keep profiles in"},
		{"", self + " --dir d --label pid=1", "another name"},
		{"", push + " --label x", "KEY=VALUE"},
		{"", push + " --adopt everyone", "16 hex digits"},
		{"", push + " --sample-type wall", "samples or cpu"},
		{"", push + " --interval 0s", "at least"},
		{"", push + " --listen :99999", "cannot serve metrics"},
		{"OTEL_EXPORTER_OTLP_HEADERS=Authorization: secret", push, "item 1 is not KEY=VALUE"},
		{"OTEL_EXPORTER_OTLP_HEADERS=a=secret%0A", push, "HTTP does not allow"},
		{"OTEL_EXPORTER_OTLP_PROTOCOL=grpc", push, "only http/protobuf"},
		{"OTEL_EXPORTER_OTLP_TIMEOUT=5s", push, "milliseconds"},
		{"OTEL_EXPORTER_OTLP_CERTIFICATE=/dev/null", push, "no PEM certificate"},
	} {
		cmd := exec.Command(testprog.Truestack(t), strings.Fields("agent "+test.flags)...)
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), test.env)
		out, err := cmd.CombinedOutput()
		if text := string(out); err == nil || strings.Count(text, "\n") != 1 || !strings.Contains(text, test.want) || strings.Contains(text, "secret") {
			t.Errorf("%s %s: got %v and %q, want one line with %q", test.env, test.flags, err, out, test.want)
		}
	}
}
