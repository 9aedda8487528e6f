package threads

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/stack"
)

// A group is threads that share a stack, a state and a creator.
type group struct {
	members []dumped.Thread
	frames  []int32 // equal frames have equal numbers
}

// frameKey leaves out how a frame was found, which text does not show unless it was a guess.
type frameKey struct {
	module                  *stack.Module
	pc, token               uint64
	function, file          string
	line                    int
	kind                    stack.Kind
	inlined, guessed, async bool
}

type frameNumbers map[frameKey]int32

func (n frameNumbers) of(f *stack.Frame) int32 {
	key := frameKey{f.Module, f.PC.Addr(), f.Token, f.Function, f.File, f.Line, f.Kind, f.Inlined, f.Guessed, f.Async}
	number, ok := n[key]
	if !ok {
		number = int32(len(n))
		n[key] = number
	}
	return number
}

// groupMembers keeps the order in which groups first appear, except that a crash comes first.
func groupMembers(members []dumped.Thread) []*group {
	type groupKey struct {
		frames, state, signal string
		progress              dumped.Progress
		creator               int32
		end                   stack.End
		alone                 int // differs for each thread that has more to say
	}
	var crashed, others []*group
	byKey := map[groupKey]*group{}
	numbers := frameNumbers{}
	for i, m := range members {
		frames := make([]int32, m.Stack.Depth())
		packed := make([]byte, 0, len(frames))
		for i := range frames {
			frames[i] = numbers.of(&m.Stack.Frames[i])
			packed = binary.AppendUvarint(packed, uint64(frames[i]))
		}
		key := groupKey{string(packed), m.State, m.Signal, m.Progress, -1, m.Stack.End, 0}
		if m.Fault != nil || m.Overflow != nil {
			key.alone = i + 1
		}
		if m.Creator != nil {
			key.creator = numbers.of(m.Creator)
		}
		g := byKey[key]
		if g == nil {
			g = &group{frames: frames}
			byKey[key] = g
			if m.Signal != "" || m.Fault != nil {
				crashed = append(crashed, g)
			} else {
				others = append(others, g)
			}
		}
		g.members = append(g.members, m)
	}
	return append(crashed, others...)
}

// deadlockedFirst leaves a crash before them.
func deadlockedFirst(groups []*group, deadlocks [][]int) []*group {
	isDeadlocked := map[int]bool{}
	for _, id := range slices.Concat(deadlocks...) {
		isDeadlocked[id] = true
	}
	var first, others []*group
	for _, g := range groups {
		if slices.ContainsFunc(g.members, func(m dumped.Thread) bool { return m.Signal != "" || m.Fault != nil || isDeadlocked[m.ID] }) {
			first = append(first, g)
		} else {
			others = append(others, g)
		}
	}
	return append(first, others...)
}

// roster lists the members by name, as in `12-15, 17 "worker"; 16 "io"`.
func (g *group) roster() string {
	var names []string
	ids := map[string][]int{}
	for _, m := range g.members {
		if ids[m.Name] == nil {
			names = append(names, m.Name)
		}
		ids[m.Name] = append(ids[m.Name], m.ID)
	}
	const mostNames = 256 // thousands of tasks can each have their own
	parts := make([]string, min(len(names), mostNames))
	for i, name := range names[:len(parts)] {
		parts[i] = ranges(ids[name])
		if name != "" {
			parts[i] += ` "` + terminal.Text(name) + `"`
		}
	}
	if len(names) > mostNames {
		parts = append(parts, fmt.Sprintf("and %d more names, which --format json lists", len(names)-mostNames))
	}
	return strings.Join(parts, "; ")
}

// status gives the state, with any waiting times and threads.
func (g *group) status() string {
	var parts []string
	if state := g.members[0].State; state != "" {
		parts = append(parts, terminal.Text(state))
	}
	if progress := g.members[0].Progress; progress != "" {
		parts = append(parts, string(progress))
	}
	byWait := func(a, b dumped.Thread) int { return cmp.Compare(a.Wait, b.Wait) }
	shortest := slices.MinFunc(g.members, byWait).Wait.Truncate(time.Second)
	longest := slices.MaxFunc(g.members, byWait).Wait.Truncate(time.Second)
	if shortest != longest {
		parts = append(parts, "waiting up to "+longest.String())
	} else if longest > 0 {
		parts = append(parts, "waiting "+longest.String())
	}
	var tids []int
	for _, m := range g.members {
		if m.Carrier != 0 {
			tids = append(tids, m.Carrier)
		}
	}
	if len(tids) == 1 {
		parts = append(parts, "on thread "+ranges(tids))
	} else if len(tids) > 1 {
		parts = append(parts, "on threads "+ranges(tids))
	}
	return strings.Join(parts, ", ")
}

// ranges sorts numbers and writes them as in "1, 2, 5-9".
func ranges(ids []int) string {
	slices.Sort(ids)
	var parts []string
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n] == ids[n-1]+1 {
			n++
		}
		if n < 3 {
			n = 1
			parts = append(parts, strconv.Itoa(ids[0]))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", ids[0], ids[n-1]))
		}
		ids = ids[n:]
	}
	return strings.Join(parts, ", ")
}
