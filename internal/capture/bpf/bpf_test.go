//go:build linux

package bpf

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// sizes notes how many bytes each sample has from its stack pointer up.
type sizes struct {
	copied []int
}

func (s *sizes) Sample(sample *capture.Sample) {
	sp, _ := sample.Snapshot.Regs.Get(amd64.RSP)
	total := 0
	for _, region := range sample.Snapshot.Regions {
		total += int(max(region.Addr+uint64(len(region.Data)), sp) - max(region.Addr, sp))
	}
	s.copied = append(s.copied, total)
}

func TestEachEntryPointCopiesOnlyTheLiveStack(t *testing.T) {
	testprog.NeedRoot(t)
	for _, test := range []struct {
		name        string
		least, most int
	}{
		{"vdso", 100, 2 << 10},
		{"short-threads", 100, 8 << 10},
		{"large-frame", 4 << 10, 32 << 10}, // of 300 KiB, nearly all untouched
		{"fiber", 50, 256 << 10},           // nothing marks its end but that of the heap
	} {
		prog := testprog.Case(t, test.name)
		for _, variant := range variants {
			if got := medianCopy(t, variant, prog); got < test.least || got > test.most {
				t.Errorf("%s copies %d bytes of %s, want %d to %d", variant, got, test.name, test.least, test.most)
			}
		}
	}
}

// No counter is opened, so nothing is sampled.
func TestIDOfAnEndedMemberLetsNoOutsiderIn(t *testing.T) {
	testprog.NeedRoot(t)
	sampler, err := Load(Options{StackLimit: DefaultStackLimit, Family: true})
	if err != nil {
		t.Fatal(err)
	}
	defer sampler.Close()
	if err := sampler.KeepPrivileged(); err != nil { // or else its exec would take it out
		t.Fatal(err)
	}
	start := func() int {
		cmd := exec.Command("sleep", "300")
		testprog.Start(t, cmd)
		return cmd.Process.Pid
	}
	const ahead = 1000
	var outsider int
	testprog.WaitFor(t, "a process to get an ID that was added", func() bool {
		last := start()
		for pid := last + 1; pid <= last+ahead; pid++ {
			if err := sampler.AddToFamily(pid); err != nil {
				t.Fatal(err)
			}
		}
		outsider = start()
		return last < outsider && outsider <= last+ahead
	})
	var membership programMembership
	if sampler.objects.Maps["family"].Lookup(uint32(outsider), &membership) == nil {
		t.Errorf("process %d is in the family", outsider)
	}
}

func TestOneSampleCanWakeTheReader(t *testing.T) {
	testprog.NeedRoot(t)
	sampler, err := Load(Options{StackLimit: DefaultStackLimit})
	if err != nil {
		t.Fatal(err)
	}
	session, err := perfevent.Open(sampler, perfevent.Timer(20)) // at this rate the ring takes minutes to fill
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	cmd := exec.Command(testprog.Case(t, "vdso"), "300")
	if err := session.FollowChild(cmd.Start); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	testprog.WaitFor(t, "a sample", func() bool { sampler.Mark(); return sampler.ring.marked > 0 })
	if sampler.IsDue() {
		t.Fatal("one sample is due by itself")
	}
	sampler.WakeAtOnce(true)
	if !sampler.IsDue() {
		t.Error("a sample from before is not due")
	}
	for range 5 {
		sampler.Mark()
		sampler.Drain(func(*capture.Sample) {})
		ready, err := 0, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			ready, err = unix.Poll([]unix.PollFd{{Fd: int32(sampler.Descriptors()[0]), Events: unix.POLLIN}}, 60_000)
		}
		// A poll that times out looks at the ring once more, and so only the backlog tells.
		var s sizes
		sampler.Mark()
		sampler.Drain(s.Sample)
		if ready != 1 || len(s.copied) > 200 {
			t.Fatalf("the reader woke after %d samples: %v", len(s.copied), err)
		}
	}
}

func medianCopy(t *testing.T, variant, prog string) int {
	t.Helper()
	sampler, err := load(variant, Options{StackLimit: DefaultStackLimit}, btf.NewCache())
	if err != nil {
		t.Fatal(err)
	}
	session, err := perfevent.Open(sampler, perfevent.Timer(1000))
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	cmd := exec.Command(prog, "300")
	if err := session.FollowChild(cmd.Start); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	var s sizes
	testprog.WaitFor(t, "enough samples", func() bool {
		session.Wait(10 * time.Millisecond)
		sampler.Mark()
		sampler.Drain(s.Sample)
		return len(s.copied) >= 100
	})
	slices.Sort(s.copied)
	return s.copied[len(s.copied)/2]
}

// No counter is opened, so nothing is sampled.
func TestFamilyBeyondItsLimitIsRefused(t *testing.T) {
	testprog.NeedRoot(t)
	sampler, err := Load(Options{StackLimit: DefaultStackLimit, Family: true})
	if err != nil {
		t.Fatal(err)
	}
	defer sampler.Close()
	const beyondAllIDs = 1 << 23
	for i := range maxFamily {
		if err := sampler.AddToFamily(beyondAllIDs + i); err != nil {
			t.Fatalf("member %d: %v", i, err)
		}
	}
	if err := sampler.AddToFamily(beyondAllIDs - 1); err == nil || !strings.Contains(err.Error(), "--cgroup") {
		t.Errorf("one more gives %v", err)
	}
}
