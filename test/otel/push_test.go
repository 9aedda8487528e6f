package otel_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
)

var quickly = []string{"--interval", "200ms", "-F", "199"}

func TestReceiverDecodesTheKnownStackAndLabels(t *testing.T) {
	t.Parallel()
	for valueType, flags := range map[string][]string{"samples/count": nil, "cpu/nanoseconds": {"--sample-type", "cpu"}} {
		t.Run(valueType, func(t *testing.T) { testStackAndLabels(t, valueType, flags) })
	}
}

func testStackAndLabels(t *testing.T, valueType string, flags []string) {
	container := strings.Repeat("5eed", 16)
	cgroup, store := testprog.NewCgroup(t, "-docker-"+container+".scope"), newStore(t)
	store.start(t)
	prog := filepath.Join(testprog.TempDir(t), "bad\xffname")
	if err := os.Rename(testprog.Busy(t), prog); err != nil {
		t.Fatal(err)
	}
	testprog.Start(t, cgroup.Command(prog, "2"))
	env := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + store.address, "OTEL_RESOURCE_ATTRIBUTES=team=a%20b, zone=1", "OTEL_SERVICE_NAME=shop"}
	agent := testprog.StartAgent(t, env, slices.Concat([]string{"--cgroup", cgroup.Name(), "--label", "zone=2"}, flags, quickly)...)
	agent.Await("truestack_samples_total", 100)
	agent.Stop()

	stacks := store.stacks()
	if known := stacks.With("^;_start;__libc_start_main;__libc_start_call_main;main;descend;descend;leaf;mix"); stacks.Total() < 100 || stacks.Total() > 100_000 || stacks.Share(known) < 0.95 {
		t.Errorf("the receiver decoded:%v", stacks)
	}
	host, _ := os.Hostname()
	want := map[string]any{
		"host.name": host, "service.name": "shop", "process.executable.name": `bad\xffname`, "container.id": container, "team": "a b", "zone": "2",
	}
	for _, p := range store.received() {
		if !maps.Equal(p.attributes, want) || p.valueType != valueType || p.periodType != "cpu/nanoseconds" {
			t.Fatalf("got %s with %v, want %v", p.valueType, p.attributes, want)
		}
	}
}

func TestDeepStackLosesItsRootAndSaysSo(t *testing.T) {
	t.Parallel()
	store, target := newStore(t), exec.Command(testprog.Busy(t), "1500")
	store.start(t)
	testprog.Start(t, target)
	agent := testprog.StartAgent(t, []string{"OTEL_EXPORTER_OTLP_COMPRESSION=none"}, append([]string{"-p", fmt.Sprint(target.Process.Pid), "--push", "http://" + store.address}, quickly...)...)
	want := "[truncated: depth-limit];" + strings.Repeat("descend;", 997) + "leaf;mix"
	testprog.WaitFor(t, "samples", func() bool { return store.stacks().Total() >= 50 })
	agent.Stop()
	if stacks := store.stacks(); stacks[want] < stacks.Total()*8/10 {
		t.Errorf("want 999 frames and a mark, got:%v", stacks)
	}
}

func TestEveryFinishedIntervalArrives(t *testing.T) {
	t.Parallel()
	store, target := newStore(t), exec.Command(testprog.Busy(t), "1")
	stop := store.start(t)
	testprog.Start(t, target)
	args := append([]string{"-p", fmt.Sprint(target.Process.Pid), "--push", "http://" + store.address}, quickly...)
	killed := testprog.StartAgent(t, nil, args...)
	killed.Await("truestack_intervals_delivered_total", 2)
	stop()
	killed.Await("truestack_disk_files", 4)
	killed.Await("truestack_push_failures_total", 1)
	_, _ = killed.Cmd.Process.Kill(), killed.Cmd.Wait()

	restarted := testprog.StartAgent(t, nil, args...)
	restarted.Await("truestack_intervals_total", 2)
	store.start(t)
	restarted.Await("truestack_intervals_delivered_total", 6)
	restarted.Stop()

	arrived := map[int64]int{}
	for _, p := range store.received() {
		arrived[p.start]++
	}
	finished := slices.Concat(killed.Logged("interval finished"), restarted.Logged("interval finished"))
	for _, record := range finished {
		if start, err := time.Parse(time.RFC3339Nano, record["start"].(string)); err != nil || arrived[start.UnixNano()] == 0 {
			t.Errorf("the interval from %v never arrived", record["start"])
		}
	}
	if len(finished) < 7 {
		t.Errorf("only %d intervals were finished", len(finished))
	}
}
