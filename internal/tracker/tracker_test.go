package tracker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// All programs have their code here, so each takes the address of the one before.
const codeAt = 0x400000

// code needs no file, since the kernel's own mappings have names in brackets.
func code(name string) capture.Mapping {
	return capture.Mapping{Start: codeAt, End: codeAt + 0x1000, Path: "[" + name + "]", Executable: true}
}

func mainOf(pid int) capture.Thread { return capture.Thread{PID: pid, TID: pid} }

// A scene is a tracker and its host.
type scene struct {
	*Tracker
	t       *testing.T
	profile *profile.Profile
	modules *objfile.Modules
	running map[int]string // the program of each process, for Reread
	rereads int
}

func newScene(t *testing.T, options Options) *scene {
	s := &scene{t: t, profile: &profile.Profile{}, modules: objfile.NewModules(cpus.Native(), objfile.Options{}), running: map[int]string{}}
	t.Cleanup(func() { s.modules.Close() })
	options.Host, options.CPU, options.Builder = s, cpus.Native().Layout(), profile.NewBuilder(s.profile)
	options.Kernel = &stack.Module{Path: "kernel"}
	s.Tracker = New(options)
	return s
}

func (s *scene) NewSpace(int) *process.Space {
	return process.NewSpace(s.modules, 0, strings.NewReader(""))
}

func (s *scene) Opener(thread capture.Thread, _ uint64) objfile.Opener {
	return s.modules.LiveOpener(thread, time.Now())
}

func (s *scene) Reread(pid int, space *process.Space, at uint64) (map[int]string, error) {
	s.rereads++
	name, ok := s.running[pid]
	if !ok {
		return nil, fmt.Errorf("there is no process %d", pid)
	}
	space.AddMapping(code(name), at, nil)
	return map[int]string{pid: name}, nil
}

func (s *scene) exec(at uint64, pid int, name string) {
	s.Exec(at, mainOf(pid))
	s.Rename(mainOf(pid), name)
	s.Map(at, mainOf(pid), code(name))
}

func sampleOf(at uint64, thread capture.Thread) *capture.Sample {
	sample := &capture.Sample{Thread: thread, Value: 1}
	sample.Snapshot.Time = at
	sample.Snapshot.Regs.PC = stack.ExactPC(codeAt)
	return sample
}

func (s *scene) sample(at uint64, thread capture.Thread) { s.Sample(sampleOf(at, thread)) }

// want takes the value for each "TID THREAD'S-NAME MODULE...", with the innermost module first.
func (s *scene) want(want map[string]int64) {
	s.t.Helper()
	got := map[string]int64{}
	for _, sample := range s.profile.Samples {
		thread := s.profile.Threads[sample.Thread]
		words := []string{fmt.Sprint(thread.TID), thread.Name}
		for node := sample.Stack.Leaf; node != profile.NoNode; node = s.profile.Nodes[node].Caller {
			if module := s.profile.Locations[s.profile.Nodes[node].Location].Module; module != nil {
				words = append(words, module.Path)
			}
		}
		got[strings.TrimSpace(strings.Join(words, " "))] += sample.Value
	}
	if !maps.Equal(got, want) {
		s.t.Errorf("got %v, want %v", got, want)
	}
}

func TestSampleIsReadAgainstTheCodeOfItsMoment(t *testing.T) {
	s := newScene(t, Options{})
	s.exec(10, 1, "old")
	s.Map(30, mainOf(1), code("new"))
	s.sample(29, mainOf(1))
	s.sample(31, mainOf(1))
	s.sample(32, mainOf(1))
	s.want(map[string]int64{"1 old [old]": 1, "1 old [new]": 2})
	if samples, _ := s.Counts(); samples != 3 || s.Running() != 3 || s.rereads != 0 {
		t.Errorf("%d samples stand for %v, after %d rereads", samples, s.Running(), s.rereads)
	}
}

func TestChildHasItsParentsCodeAndNameUntilItsExec(t *testing.T) {
	s := newScene(t, Options{})
	s.exec(10, 1, "shell")
	s.Fork(20, mainOf(1), mainOf(2))
	s.Map(25, mainOf(1), code("later"))
	s.sample(30, mainOf(2))
	s.exec(40, 2, "tool")
	s.sample(50, mainOf(2))
	s.sample(50, mainOf(1))
	s.want(map[string]int64{"2 shell [shell]": 1, "2 tool [tool]": 1, "1 shell [later]": 1})
}

func TestReusedIDsKeepNothingOfTheirLastUse(t *testing.T) {
	s := newScene(t, Options{})
	s.exec(10, 1, "shell")
	s.exec(10, 2, "first")
	worker := capture.Thread{PID: 1, TID: 3}
	s.Fork(11, mainOf(1), worker)
	s.Rename(worker, "worker")
	s.sample(12, worker)
	s.Exit(20, worker)
	s.Exit(20, mainOf(2))

	s.Fork(30, mainOf(1), mainOf(2))
	s.Fork(30, mainOf(1), worker)
	s.sample(40, mainOf(2))
	s.sample(40, worker)
	s.want(map[string]int64{"3 worker [shell]": 1, "3 shell [shell]": 1, "2 shell [shell]": 1})
	if got := slices.Sorted(slices.Values(s.LivePIDs())); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("%v are alive", got)
	}
}

func TestOldRegistersInAnExecNameNothing(t *testing.T) {
	s := newScene(t, Options{})
	s.exec(10, 1, "new")
	inKernel := func(at uint64) {
		sample := sampleOf(at, mainOf(1))
		sample.Kernel = []uint64{0xffffffff81000000}
		s.Sample(sample)
	}
	inKernel(11)
	s.sample(12, mainOf(1))
	inKernel(13)
	s.want(map[string]int64{"1 new kernel": 1, "1 new [new]": 1, "1 new kernel [new]": 1})
}

func TestEndingThreadKeepsItsLastStack(t *testing.T) {
	s := newScene(t, Options{})
	s.exec(10, 1, "app")
	last, gone := sampleOf(20, mainOf(1)), sampleOf(21, mainOf(1))
	last.Last = true
	gone.User = capture.UserGone
	s.Sample(last)
	s.Sample(gone)
	s.want(map[string]int64{"1 app [app]": 1})
}

func TestUnknownProcessIsReadOnceAndAgainOnlyOutsideItsCode(t *testing.T) {
	s := newScene(t, Options{})
	s.running[1] = "app"
	astray := func(at uint64) {
		sample := sampleOf(at, mainOf(1))
		sample.Snapshot.Regs.PC = stack.ExactPC(2 * codeAt)
		s.Sample(sample)
	}
	s.sample(10, mainOf(1))
	astray(11)
	s.sample(2*history, mainOf(1))
	if s.rereads != 1 {
		t.Errorf("it was read %d times", s.rereads)
	}
	astray(2*history + 1)
	astray(2*history + 2)
	if s.rereads != 2 {
		t.Errorf("it was read %d times", s.rereads)
	}
	s.want(map[string]int64{"1 app [app]": 2, "1 app": 3})
}

func TestNothingIsNamedInAGap(t *testing.T) {
	s := newScene(t, Options{})
	s.exec(10, 1, "before")
	s.running[1] = "after"
	s.GapStart(20)
	s.GapStart(21)
	s.Map(22, mainOf(1), code("unsure"))
	s.Rename(mainOf(1), "unsure")
	s.GapEnd(23)
	s.sample(24, mainOf(1))
	s.GapEnd(30)
	s.sample(31, mainOf(1))
	s.want(map[string]int64{"1": 1, "1 after [after]": 1})
	if samples, seen := s.Gaps(); samples != 1 || !seen {
		t.Errorf("the gap had %d samples, and was seen: %v", samples, seen)
	}
	if _, seen := s.Gaps(); seen {
		t.Error("the gap is told twice")
	}
}

func TestProcessIsForgottenWellAfterItsLastThread(t *testing.T) {
	s := newScene(t, Options{})
	s.exec(10, 1, "ends")
	s.exec(10, 2, "stays")
	s.Fork(11, mainOf(2), capture.Thread{PID: 2, TID: 3})
	s.Exit(20, mainOf(1))
	s.Exit(20, mainOf(2))
	for i, want := range []bool{true, false} {
		s.sample(uint64(i+1)*history, capture.Thread{PID: 2, TID: 3})
		s.ForgetPast()
		if s.Follows(1) != want || !s.Follows(2) {
			t.Errorf("after %d s, the two are followed: %v, %v", i+1, s.Follows(1), s.Follows(2))
		}
	}
}
