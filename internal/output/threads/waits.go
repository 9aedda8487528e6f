package threads

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/output/terminal"
)

// A roll has the names of a process's threads, by their IDs.
type roll map[int]string

func (r roll) thread(id int) string {
	if r[id] == "" {
		return "thread " + strconv.Itoa(id)
	}
	return fmt.Sprintf(`thread %d "%s"`, id, terminal.Text(r[id]))
}

var noOwnerMeanings = map[dumped.NoOwner]string{
	dumped.NotRecorded: "which records no owner",
	dumped.NotAThread:  "whose owner has ended or is no thread of this process",
	dumped.Changing:    "which is changing hands",
}

// lock continues "waits for".
func (r roll) lock(lock *dumped.Lock) string {
	text := lock.Kind
	switch {
	case text == "join" && lock.Owner != 0:
		return "the end of " + r.thread(lock.Owner)
	case text == "join":
		return "the end of a thread"
	case text == "gil":
		text = "the GIL"
	case lock.Name != "":
		text += fmt.Sprintf(" %s (%#x)", terminal.Text(lock.Name), lock.Address)
	case lock.Address != 0:
		text += fmt.Sprintf(" %#x", lock.Address)
	default:
		text = "a " + text
	}
	if lock.Owner != 0 {
		return text + ", held by " + r.thread(lock.Owner)
	}
	return text + ", " + noOwnerMeanings[lock.NoOwner]
}

func describeCall(call *dumped.Call) string {
	text := "in " + call.Name
	if call.HasDescriptor {
		text += " on descriptor " + strconv.Itoa(call.Descriptor)
	}
	switch {
	case call.Peer != "":
		text += ": " + terminal.Text(call.Socket+" to "+call.Peer)
	case call.Socket != "":
		text += ": " + terminal.Text(call.Socket)
	case call.Path != "":
		text += ": " + terminal.Text(call.Path)
	}
	return text
}

// wait is empty for a thread that is not blocked.
func (r roll) wait(thread *dumped.Thread) string {
	switch {
	case thread.WaitsFor != nil && thread.WaitsFor.IsTimed:
		return "waits, with a timeout, for " + r.lock(thread.WaitsFor)
	case thread.WaitsFor != nil:
		return "waits for " + r.lock(thread.WaitsFor)
	case thread.Call != nil:
		return describeCall(thread.Call)
	}
	return ""
}

func (out printer) deadlocks(p *dumped.Process) {
	byID := map[int]*dumped.Thread{}
	for i := range p.Threads {
		byID[p.Threads[i].ID] = &p.Threads[i]
	}
	for _, cycle := range p.Deadlocks {
		out.linef("\n%s", out.Paint(terminal.Red, "deadlock of "+terminal.Count(int64(len(cycle)), "thread")+":"))
		for _, id := range cycle {
			out.linef("  %s %s", out.Paint(terminal.Bold, out.roll.thread(id)), out.roll.wait(byID[id]))
		}
	}
}

// waits has a line for each thing that the members of a group wait for. Those with an owner are never left out.
func (out printer) waits(g *group) {
	const mostLines = 8
	var texts []string
	ids, hasOwner := map[string][]int{}, map[string]bool{}
	for i := range g.members {
		member := &g.members[i]
		text := out.roll.wait(member)
		if text != "" && ids[text] == nil {
			texts = append(texts, text)
			hasOwner[text] = member.WaitsFor != nil && member.WaitsFor.Owner != 0
		}
		ids[text] = append(ids[text], member.ID)
	}
	leftOut := 0
	for i, text := range texts {
		switch {
		case len(ids[text]) == len(g.members):
			out.linef("  %s", out.Paint(terminal.Yellow, text))
		case i < mostLines || hasOwner[text]:
			out.linef("  %s: %s", ranges(ids[text]), out.Paint(terminal.Yellow, text))
		default:
			leftOut += len(ids[text])
		}
	}
	if leftOut > 0 {
		out.linef("  and the waits of %d more, which --format json lists", leftOut)
	}
}

// progress counts the threads of each kind.
func progress(p *dumped.Process) string {
	counts := map[dumped.Progress]int{}
	for i := range p.Threads {
		counts[p.Threads[i].Progress]++
	}
	var parts []string
	for _, kind := range []dumped.Progress{dumped.Stuck, dumped.Spinning, dumped.Busy, dumped.Waking} {
		parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
	}
	return fmt.Sprintf("over %d dumps: %s", p.Samples, strings.Join(parts, ", "))
}

func (e *jsonEncoder) deadlocks(cycles [][]int) {
	e.array("deadlocks", "", len(cycles), func(i int) {
		e.buf = append(e.buf, '[')
		for j, id := range cycles[i] {
			if j > 0 {
				e.buf = append(e.buf, ", "...)
			}
			e.buf = strconv.AppendInt(e.buf, int64(id), 10)
		}
		e.buf = append(e.buf, ']')
	})
}

func (e *jsonEncoder) wait(t *dumped.Thread) {
	e.text("progress", string(t.Progress))
	if lock := t.WaitsFor; lock != nil {
		e.key("waits_for")
		e.open()
		e.text("kind", lock.Kind)
		if lock.Address != 0 {
			e.address("address", lock.Address)
		}
		e.text("name", lock.Name)
		e.number("owner", int64(lock.Owner))
		e.text("no_owner", string(lock.NoOwner))
		e.flag("timed", lock.IsTimed)
		e.close()
	}
	if call := t.Call; call != nil {
		e.key("syscall")
		e.open()
		e.text("name", call.Name)
		if call.HasDescriptor {
			e.anyNumber("fd", int64(call.Descriptor))
		}
		e.text("path", call.Path)
		e.text("socket", call.Socket)
		e.text("peer", call.Peer)
		e.close()
	}
}
