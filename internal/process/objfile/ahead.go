package objfile

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/stack"
)

// A Preparer has a spare core decode debug data while samples are still being walked. It changes no result,
// only how soon the naming is done.
type Preparer struct {
	waiting   chan wantedName // nil if there is no core to spare
	isStopped atomic.Bool
	working   sync.WaitGroup
}

type wantedName struct {
	table *symbols.Table
	addr  uint64
}

// NewPreparer returns one that must be stopped before any module is closed.
func NewPreparer() *Preparer {
	const mostWaiting = 16 << 10
	p := &Preparer{}
	if runtime.GOMAXPROCS(0) > 1 {
		p.waiting = make(chan wantedName, mostWaiting)
		p.working.Go(p.work)
	}
	return p
}

// Add takes a location whose pc is its module's own. It never waits.
func (p *Preparer) Add(l *stack.Location) {
	if l.Module == nil {
		return
	}
	if m, ok := ModuleOf(l.Module); ok && !m.owner.options.NoSymbols {
		select {
		case p.waiting <- wantedName{m.symbols, l.PC.Lookup()}:
		default:
		}
	}
}

func (p *Preparer) work() {
	// What is prepared is held until the end, whereas naming frees each file before the next.
	const mostFiles = 8
	prepared := map[*symbols.Table]bool{}
	for wanted := range p.waiting {
		if len(prepared) < mostFiles {
			prepared[wanted.table] = true
		}
		if prepared[wanted.table] && !p.isStopped.Load() {
			wanted.table.Prepare(wanted.addr)
		}
	}
}

// Stop drops what has not been done yet.
func (p *Preparer) Stop() {
	p.isStopped.Store(true)
	if p.waiting != nil {
		close(p.waiting)
	}
	p.working.Wait()
}
