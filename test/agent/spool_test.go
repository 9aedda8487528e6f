package agent_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// An arrival is a request to a store.
type arrival struct {
	tenant, service string // its X-Scope-OrgID, and the service that it is about
	start           uint64
	id              string
	bytes           int
	samples         int64
}

// A store answers as its rule says, and keeps what it accepts. Like a real one, it fails on a broken body.
type store struct {
	*httptest.Server

	mu       sync.Mutex
	rule     func(arrival) int
	accepted []arrival
	broken   int
}

func always(status int) func(arrival) int { return func(arrival) int { return status } }

func newStore(t *testing.T, rule func(arrival) int) *store {
	s := &store{rule: rule}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sent, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	var body []byte
	var request collector.ExportProfilesServiceRequest
	plain, err := gzip.NewReader(bytes.NewReader(sent))
	if err == nil {
		body, err = io.ReadAll(plain)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || proto.Unmarshal(body, &request) != nil || len(request.ResourceProfiles) == 0 {
		s.broken++
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	a := arrival{tenant: r.Header.Get("X-Scope-OrgID"), bytes: len(body)}
	for _, resource := range request.ResourceProfiles {
		for _, attribute := range resource.Resource.Attributes {
			if attribute.Key == "service.name" {
				a.service = attribute.Value.GetStringValue()
			}
		}
		p := resource.ScopeProfiles[0].Profiles[0]
		a.start, a.id = p.TimeUnixNano, string(p.ProfileId)
		for _, sample := range p.Samples {
			a.samples += sample.Values[0]
		}
	}
	status := s.rule(a)
	if status == http.StatusOK {
		s.accepted = append(s.accepted, a)
	}
	w.WriteHeader(status)
}

func (s *store) setRule(rule func(arrival) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rule = rule
}

// about returns what has been accepted about a service.
func (s *store) about(service string) []arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.accepted), func(a arrival) bool { return a.service != service })
}

func headers(list string) []string { return []string{"OTEL_EXPORTER_OTLP_HEADERS=" + list} }

// leaveBehind runs an agent while the store is down, and returns how many intervals it has spooled.
func leaveBehind(t *testing.T, s *store, env []string, flags ...string) int {
	t.Helper()
	s.setRule(always(http.StatusServiceUnavailable))
	agent := watch(t, env, append([]string{"--push", s.URL, "--service", "earlier"}, flags...)...)
	agent.Await("truestack_intervals_total", 4)
	agent.Stop()
	s.setRule(always(http.StatusOK))
	return len(agent.Logged("interval finished"))
}

// catchUp runs an agent until the store has one of its own intervals, which come after all older ones.
func catchUp(t *testing.T, s *store, env []string, flags ...string) *testprog.Agent {
	t.Helper()
	before := len(s.about("later"))
	agent := watch(t, env, append([]string{"--push", s.URL, "--service", "later"}, flags...)...)
	testprog.WaitFor(t, "a new interval", func() bool { return len(s.about("later")) > before })
	agent.Stop()
	return agent
}

func TestTenantsGetOnlyTheirOwnProfiles(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"the default spool": nil, "one --spool": {"--spool", t.TempDir()}} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t, always(http.StatusServiceUnavailable))
			agents := map[string]*testprog.Agent{}
			for _, tenant := range []string{"red", "blue"} {
				agents[tenant] = watch(t, headers("X-Scope-OrgID="+tenant), append(flags, "--push", s.URL, "--service", tenant)...)
				agents[tenant].Await("truestack_intervals_total", 3)
			}
			s.setRule(always(http.StatusOK))
			for _, agent := range agents {
				agent.Await("truestack_intervals_delivered_total", 3)
				agent.Stop()
			}
			for tenant, agent := range agents {
				arrivals, finished := s.about(tenant), len(agent.Logged("interval finished"))
				if len(arrivals) != finished || slices.ContainsFunc(arrivals, func(a arrival) bool { return a.tenant != tenant }) {
					t.Errorf("%s finished %d intervals, and these arrived: %v", tenant, finished, arrivals)
				}
				if len(agent.Logged("the spool holds")) > 0 {
					t.Errorf("%s offers to adopt a running agent's profiles", tenant)
				}
			}
		})
	}
}

func TestAnotherTokenSendsOldProfilesOnlyWhenToldTo(t *testing.T) {
	t.Parallel()
	s, rotated := newStore(t, nil), headers("Authorization=second")
	spooled := leaveBehind(t, s, headers("Authorization=first"))
	warnings := catchUp(t, s, rotated).Logged("the spool holds")
	if len(s.about("earlier")) > 0 || len(warnings) != 1 || warnings[0]["count"] != float64(spooled) {
		t.Fatalf("of %d old profiles %d were sent, with the warnings %v", spooled, len(s.about("earlier")), warnings)
	}
	_, owner, _ := strings.Cut(warnings[0]["msg"].(string), "--adopt ")
	catchUp(t, s, rotated, "--adopt", owner)
	if got := len(s.about("earlier")); got != spooled {
		t.Errorf("%d of %d profiles were adopted", got, spooled)
	}
}

func TestNamedTenantOutlastsItsToken(t *testing.T) {
	t.Parallel()
	s := newStore(t, nil)
	spooled := leaveBehind(t, s, headers("Authorization=first"), "--tenant", "red")
	catchUp(t, s, headers("Authorization=second"), "--tenant", "red")
	if got := len(s.about("earlier")); got != spooled {
		t.Errorf("%d of %d profiles arrived", got, spooled)
	}
}

func TestFullSpoolDropsOnlyWhatNoOtherAgentLooksAfter(t *testing.T) {
	t.Parallel()
	s, spool := newStore(t, always(http.StatusServiceUnavailable)), t.TempDir()
	roomy := watch(t, headers("a=roomy"), "--push", s.URL, "--spool", spool)
	roomy.Await("truestack_intervals_total", 2)
	tight := watch(t, headers("a=tight"), "--push", s.URL, "--spool", spool, "--max-disk", "4K")
	tight.Await(`truestack_intervals_dropped_total{reason="spool-full"}`, 2)
	finished := roomy.Metric("truestack_intervals_total")
	if kept := roomy.Metric("truestack_disk_files"); kept < finished {
		t.Errorf("%v of a running agent's %v profiles are left", kept, finished)
	}
	roomy.Stop()
	owner := roomy.Logged("sampling")[0]["owner"]
	testprog.WaitFor(t, "the other's profiles to be dropped", func() bool {
		return slices.ContainsFunc(tight.Logged("profiles were dropped"), func(record map[string]any) bool { return record["owner"] == owner })
	})
}

func TestDamagedFilesAreDroppedUnsent(t *testing.T) {
	t.Parallel()
	s, spool := newStore(t, nil), t.TempDir()
	spooled := leaveBehind(t, s, nil, "--spool", spool)
	paths, _ := filepath.Glob(spool + "/truestack-*")
	for i, damage := range []func(string) string{
		func(whole string) string { return whole[:len(whole)/2] },
		func(string) string { return "" },
		func(whole string) string { return whole[:100] + strings.Repeat("\x00", len(whole)-100) },
	} {
		if err := os.WriteFile(paths[i], []byte(damage(testprog.ReadFile(t, paths[i]))), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	dropped := catchUp(t, s, nil, "--spool", spool).Logged("profiles were dropped")
	if len(dropped) != 3 || dropped[0]["reason"] != "damaged" || len(s.about("earlier")) != spooled-3 || s.broken > 0 {
		t.Errorf("of %d profiles %d arrived whole and %d broken; dropped: %v", spooled, len(s.about("earlier")), s.broken, dropped)
	}
}

func TestOneUnwelcomeProfileHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	var first uint64
	s := newStore(t, func(a arrival) int {
		if first == 0 || first == a.start {
			first = a.start
			return http.StatusTooManyRequests
		}
		return http.StatusOK
	})
	agent := watch(t, nil, "--push", s.URL)
	agent.Await("truestack_intervals_delivered_total", 15)
	testprog.WaitFor(t, "a warning", func() bool { return len(agent.Logged("the store takes other profiles but not this one")) > 0 })
	agent.Stop()
	if got, finished := len(s.about("prog")), len(agent.Logged("interval finished")); got != finished-1 || len(agent.Logged("profiles stay in the spool")) != 1 {
		t.Errorf("%d of %d intervals arrived", got, finished)
	}
}

func TestLargeIntervalArrivesInPartsOnceEach(t *testing.T) {
	t.Parallel()
	const pyroscopeBurst = 2 << 20
	turn := 0
	s := newStore(t, func(a arrival) int {
		turn++
		if a.bytes > pyroscopeBurst || turn == 2 {
			return http.StatusTooManyRequests
		}
		return http.StatusOK
	})
	target := exec.Command(testprog.Compile(t, "gcc", "-O2", testprog.Testdata("agent", "varied.c")))
	testprog.Start(t, target)
	agent := testprog.StartAgent(t, nil, "-p", fmt.Sprint(target.Process.Pid), "--push", s.URL, "--interval", "1h", "-F", "1999", "--service", "varied")
	agent.Await("truestack_samples_total", 3500)
	walked := int64(agent.Metric("truestack_samples_total"))
	agent.Stop()
	catchUp(t, s, nil)

	var samples int64
	ids := map[string]bool{}
	for _, a := range s.about("varied") {
		samples += a.samples
		ids[a.id] = true
	}
	if samples < walked || len(ids) < 2 || len(ids) != len(s.about("varied")) {
		t.Errorf("of %d samples %d arrived, in %d requests of which %d differ", walked, samples, len(s.about("varied")), len(ids))
	}
}
