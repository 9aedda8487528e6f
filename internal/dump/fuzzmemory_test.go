//go:build linux && amd64

package dump

import (
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/core"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/process/tailcall"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A subject is the core of a real program, whose memory is damaged in place. What depends only on the
// program's files is kept from one input to the next, since it costs far more than a runtime's reader.
type subject struct {
	core      *core.Core
	modules   *objfile.Modules
	files     *coreFiles
	threads   []capture.Stopped
	tailCalls *tailcall.Finder
	libraries map[*stack.Module][]vm.FutexLocks
	places    []vm.Span // that the readers depend on
}

// fuzzRuntime changes bytes that the runtime's reader depends on. With none changed, it must find a function.
func fuzzRuntime(f *testing.F, function string, command ...string) {
	s := &subject{tailCalls: tailcall.NewFinder(), libraries: map[*stack.Module][]vm.FutexLocks{}}
	s.core, s.modules, s.files = openCore(f, writableCoreOf(f, command), objfile.Options{})
	s.threads = s.core.Threads
	s.dropNativeThreads()
	s.findPlaces()
	if !shows(s.dump(&s.files.memory, stack.ViewRaw), function) && !shows(s.dump(&s.files.memory, stack.ViewAsync), function) {
		f.Fatalf("no frame of %s in the whole core", function)
	}
	addPatches(f)
	f.Fuzz(func(_ *testing.T, patches []byte) {
		for patch := range slices.Chunk(patches[:len(patches)/patchSize*patchSize], patchSize) {
			defer s.damage(patch)()
		}
		s.dump(&s.files.memory, stack.ViewAsync)
	})
}

func writableCoreOf(f *testing.F, command []string) []byte {
	cmd := exec.Command(command[0], command[1:]...)
	testprog.Await(f, cmd)
	file, err := os.Open(testprog.Gcore(f, strconv.Itoa(cmd.Process.Pid)))
	if err != nil {
		f.Fatal(err)
	}
	defer file.Close()
	_ = cmd.Process.Kill() // it may be busy
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		f.Fatal(err)
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = unix.Munmap(data) })
	return data
}

// inspect gives each runtime a fresh start.
func (s *subject) inspect(memory io.ReaderAt, use func(*target, *process.Space)) {
	space := process.NewSpace(s.modules, 0, memory)
	defer space.Clear(0)
	t := target{cpu: s.core.Machine.CPU, stopped: slices.Clone(s.threads)}
	t.readCore(s.core, s.files, space)
	t.waits.libraries = s.libraries
	use(&t, space)
}

// dump also asks for what only a recording needs: labels, and the tasks that wait.
func (s *subject) dump(memory io.ReaderAt, view stack.View) (result *dumped.Process) {
	s.inspect(memory, func(t *target, space *process.Space) {
		names := newNamer()
		names.tailCalls = s.tailCalls
		result = t.resolveWith(names, stack.Filter{View: view})
		for i := range t.stopped {
			space.Labels(&t.stopped[i].Snapshot)
		}
		for _, poller := range space.Pollers() {
			_ = poller.PollTasks(func(*vm.Waiting) {}) // damage may hide them all
		}
	})
	return result
}

func shows(p *dumped.Process, function string) bool {
	return slices.ContainsFunc(slices.Concat(p.Threads, p.Goroutines, p.Tasks), func(thread dumped.Thread) bool {
		return slices.ContainsFunc(thread.Stack.Frames, func(frame stack.Frame) bool { return strings.Contains(frame.Function, function) })
	})
}

// dropNativeThreads leaves out a runtime's helpers, such as its compilers.
func (s *subject) dropNativeThreads() {
	var managed []capture.Stopped
	s.inspect(&s.files.memory, func(t *target, _ *process.Space) {
		t.walk()
		for i, trace := range t.traces {
			if slices.ContainsFunc(trace.Locations, func(l stack.Location) bool { return marks.IsManaged(l.Kind) }) {
				managed = append(managed, s.threads[i])
			}
		}
	})
	if len(managed) > 0 {
		s.threads = managed
	}
}

// watched is memory that notes what is read. It refuses whole pages, so that their readers ask for what they really need.
type watched struct {
	io.ReaderAt
	read map[vm.Span]bool
}

func (w *watched) note(addr uint64, size int) {
	const longest = 2 << 10
	if size > 0 {
		w.read[vm.Span{Start: addr, End: addr + uint64(min(size, longest))}] = true
	}
}

func (w *watched) ReadAt(data []byte, addr int64) (int, error) {
	if len(data) == pageSize && addr%pageSize == 0 {
		return 0, io.EOF
	}
	n, err := w.ReaderAt.ReadAt(data, addr)
	w.note(uint64(addr), n)
	return n, err
}

// findPlaces takes what is read, what a plan copies, and the stacks. A walk finds the last two in the core itself.
func (s *subject) findPlaces() {
	memory := &watched{ReaderAt: &s.files.memory, read: map[vm.Span]bool{}}
	s.dump(memory, stack.ViewAsync)
	s.inspect(memory, func(t *target, _ *process.Space) {
		noteStack := func(regs *unwind.Registers) {
			const piece, pieces = 64, 64
			sp, _ := regs.Get(t.cpu.Layout().SP)
			for i := range uint64(pieces) {
				memory.note(sp+i*piece, piece)
			}
		}
		for i := range t.stopped {
			noteStack(&t.stopped[i].Snapshot.Regs)
		}
		for i := range t.tasks {
			noteStack(&t.tasks[i].Regs)
		}
	})
	maps.DeleteFunc(memory.read, func(span vm.Span, _ bool) bool { return s.core.BytesAt(span.Start) == nil })
	s.places = slices.SortedFunc(maps.Keys(memory.read), func(a, b vm.Span) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) })
}

// addressOf picks a place, and then an address within it.
func (s *subject) addressOf(where []byte, alignment uint64) uint64 {
	number, count := uint64(binary.LittleEndian.Uint32(where)), uint64(len(s.places))
	place := s.places[number%count]
	return place.Start + number/count%(place.End-place.Start)/alignment*alignment
}

// damage applies a patch. Random bytes are seldom a pointer, so some patches write the address of another place, or
// the word that is there, which makes cycles and objects of the wrong type.
func (s *subject) damage(patch []byte) (undo func()) {
	where, kind, data := patch[:4], patch[4], patch[5:]
	at := s.addressOf(where, 8)
	switch kind / 8 % 4 {
	case 0:
		data = binary.LittleEndian.AppendUint64(nil, s.addressOf(data, 1<<20))
	case 1:
		data = s.core.BytesAt(s.addressOf(data, 8))
		data = data[:min(len(data), 8)]
	default:
		at, data = s.addressOf(where, 2), data[:1+kind%8]
	}
	memory := s.core.BytesAt(at)
	memory = memory[:min(len(memory), len(data))]
	sound := slices.Clone(memory)
	copy(memory, data)
	return func() { copy(memory, sound) }
}
