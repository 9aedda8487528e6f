package hotspot

import (
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A sweep follows code from its first byte to its last, and carries the state along forward
// branches. One pass is enough because the JVM knows the state of any code that they do not reach,
// and it is what makes thousands of compiled methods affordable.
type sweep struct {
	code  []byte
	start uint64
	// header is how many of the first bytes are no instructions.
	header uint32
	// given is the state at offsets that are entered from outside.
	given map[uint32]*state
	// otherwise returns the state at an offset that nothing before it leads to.
	otherwise func(offset uint32) *state
	// callsItself says that a call within the code is one to a part of the same frame's work.
	callsItself bool
	inHandler   bool
}

// shapes gives the shape at each offset of some code.
type shapes struct {
	starts []uint32
	which  []uint16
	all    []shape
}

func (t *shapes) at(offset uint64) shape {
	if i := sort.Search(len(t.starts), func(i int) bool { return uint64(t.starts[i]) > offset }); i > 0 {
		return t.all[t.which[i-1]]
	}
	return shape{}
}

func (t *shapes) add(offset uint32, sh shape) {
	const maxShapes = 1 << 10
	if len(t.which) > 0 && t.all[t.which[len(t.which)-1]] == sh {
		return
	}
	if len(t.all) >= maxShapes && !slices.Contains(t.all, sh) {
		sh = shape{}
	}
	i := slices.Index(t.all, sh)
	if i < 0 {
		i, t.all = len(t.all), append(t.all, sh)
	}
	t.starts, t.which = append(t.starts, offset), append(t.which, uint16(i))
}

// A label is an offset ahead whose state is known.
type label struct {
	offset uint32
	state  *state
}

// labels is ordered with the nearest last.
type labels []label

// add keeps the first state for an offset, less what a later one contradicts.
func (l *labels) add(offset uint32, s *state) {
	i := sort.Search(len(*l), func(i int) bool { return (*l)[i].offset <= offset })
	if i == len(*l) || (*l)[i].offset != offset {
		*l = slices.Insert(*l, i, label{offset, s})
	} else if first := (*l)[i].state; first != s && first.regs != s.regs {
		joined := *first
		joined.join(s)
		(*l)[i].state = &joined
	}
}

// Compiled code keeps nothing in these across a call, and the rest of the JVM follows C.
var callClobbers = ^(calleeSaved | unwind.RegSetOf(amd64.RSP))

func (s *sweep) run() *shapes {
	var (
		table   shapes
		ahead   labels
		inst    arch.Inst
		now     state
		shared  *state // equals now, or is nil
		reached bool   // from the instruction before
		called  bool   // that was a call, which need not return
	)
	for offset, given := range s.given {
		ahead.add(offset, given)
	}
	changed := false
	for offset := s.header; int(offset) < len(s.code); offset += uint32(inst.Len) {
		var from *state
		for last := len(ahead) - 1; last >= 0 && ahead[last].offset <= offset; last-- {
			// A label within an instruction shows that data, or a patch, has been taken for code.
			from, offset, reached = ahead[last].state, ahead[last].offset, reached && ahead[last].offset == offset
			ahead = ahead[:last]
		}
		if from == nil && !reached {
			from = s.otherwise(offset)
		}
		if from != nil && from != shared {
			before := now
			if now, shared, changed = *from, from, true; reached && !called && s.given[offset] == nil {
				if now.join(&before); now.regs != from.regs {
					shared = nil
				}
			}
		}
		if changed {
			table.add(offset, now.shape())
		}
		amd64.CPU{}.Decode(s.code[offset:], s.start+uint64(offset), &inst)
		fresh := firstStack + 2 + base(offset)
		if s.inHandler {
			changed = now.executeInHandler(&inst, s.code[offset:], fresh)
		} else {
			changed = now.execute(&inst, fresh)
		}
		if changed {
			shared = nil
		}
		if target := inst.Target - s.start; !inst.Indirect && inst.Target != 0 && uint64(offset) < target && target < uint64(len(s.code)) {
			if inst.Flow != arch.Call {
				if shared == nil {
					copied := now
					shared = &copied
				}
				ahead.add(uint32(target), shared)
			} else if s.callsItself {
				ahead.add(uint32(target), now.afterLocalCall())
			}
		}
		called = inst.Flow == arch.Call || called && inst.Padding
		if inst.Flow == arch.Call && now.clobber(callClobbers, fresh) {
			shared, changed = nil, true
		}
		reached = inst.Flow != arch.Jump && inst.Flow < arch.Return
	}
	return &table
}

func (s *state) afterLocalCall() *state {
	callee := *s
	callee.regs[amd64.RSP] = s.regs[amd64.RSP].plus(-wordSize)
	callee.store(callee.regs[amd64.RSP], value{base: localPC})
	return &callee
}

func afterPadding(code []byte) []byte {
	const longest = 16
	var inst arch.Inst
	for skipped := 0; len(code) > 0 && skipped < longest; skipped += inst.Len {
		amd64.CPU{}.Decode(code, 0, &inst)
		if !inst.Padding {
			break
		}
		code = code[inst.Len:]
	}
	return code
}

// always is a sweep's otherwise for code that has one usual state.
func always(s state) func(uint32) *state { return func(uint32) *state { return &s } }

// followsCall is true if the code cannot be read any more.
func (r *reader) followsCall(addr uint64) bool {
	const longestCall = 8
	return amd64.CPU{}.FollowsCall(arch.Bytes{Data: r.mem.Peek(addr-longestCall, longestCall), Start: addr - longestCall}, addr)
}
