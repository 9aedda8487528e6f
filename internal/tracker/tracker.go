// Package tracker follows the processes that a source reports, walks their samples, and adds the
// stacks to a profile. It serves live recordings and saved ones alike.
package tracker

import (
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Samples arrive out of order by microseconds, so nothing older than this is needed again.
const history = uint64(time.Second)

// A Host is where the processes are: on this machine now, or in a file that was saved earlier.
type Host interface {
	// NewSpace returns an empty address space.
	NewSpace(pid int) *process.Space
	// Opener opens the files that a thread had mapped at the given time.
	Opener(thread capture.Thread, at uint64) objfile.Opener
	// Reread replaces a space's mappings, from the given time on, with those that the process has
	// now, and returns the names of its threads. A host that cannot look changes nothing, and it leaves
	// out what was mapped after that time.
	Reread(pid int, space *process.Space, at uint64) (names map[int]string, err error)
}

// Options says what a tracker works with.
type Options struct {
	Host    Host
	CPU     *unwind.CPU
	Builder *profile.Builder
	Kernel  *stack.Module // of all kernel frames
	Plans   PlanRunner    // may be nil
	Delay   time.Duration // how long a sample may wait, unless a runtime asks for less
	// EssentialPlansOnly is for a source to which a plan is dear: it gets none that a walk can do without.
	EssentialPlansOnly bool
	// Waits says that samples may be of waits, and Wakers that the source reports wakes.
	Waits, Wakers bool
	// CountsPreemption makes a wait for a CPU count like a wait for anything else.
	CountsPreemption bool
	// StackLimit, if not 0, is the most that the source copies of one stack.
	StackLimit int
	// Origin says what a process is part of, unless it has ended. It may be nil.
	Origin func(pid int) (profile.Origin, bool)
	// Launch says how a process with that name was started, and whether asking again is of no use. It may be nil.
	Launch func(pid int, name string) (launch profile.Launch, isFinal bool)
	// CommandLines says that Launch gives more than the parent.
	CommandLines bool
}

// A Tracker keeps the state of each sampled process. It implements capture.Handler.
type Tracker struct {
	options   Options
	crew      crew
	stacks    stackBuilder
	processes map[int]*target
	// The time of the latest sample or exit, and that time when the past was last forgotten.
	latest, forgotten uint64
	watch             watch
	handled           uint64
	hasEndedRuntimes  bool // since their rules were last forgotten
	unfinishedWaits   uint64
	keepsIdle         bool
	gaps              gaps
	running           time.Duration
	lastProgram       uint32
	ledger            ledger
	caused            map[causedLabels]labels.Set
}

// New returns a tracker that knows no process yet.
func New(options Options) *Tracker {
	stacks := stackBuilder{builder: options.Builder, kernel: options.Kernel, limit: uint64(options.StackLimit)}
	return &Tracker{
		options: options, stacks: stacks, processes: map[int]*target{}, watch: watch{followed: map[*target]bool{}},
		ledger: newLedger(), caused: map[causedLabels]labels.Set{}, crew: crew{lanes: []*lane{{walkers: newWalkers(options.CPU)}}},
	}
}

// Counts returns how many samples have been added, and how many of their stacks are complete.
func (t *Tracker) Counts() (samples, complete uint64) { return t.stacks.samples, t.stacks.complete }

// Running returns the sum of a timer's samples so far.
func (t *Tracker) Running() time.Duration { return t.running }

// Cuts returns how many stacks have ended as memory-missing, by their cause.
func (t *Tracker) Cuts() Cuts { return t.stacks.cuts }

// SetBuilder sends later samples to another profile. No wait may be pending.
func (t *Tracker) SetBuilder(builder *profile.Builder) {
	t.stacks.builder = builder
	for _, p := range t.processes {
		p.originRead = false
		for _, th := range p.threads {
			th.index = unlisted
		}
	}
}

// Processes returns how many processes are being followed.
func (t *Tracker) Processes() int { return len(t.processes) }
