package unwind

import (
	"math"

	"github.com/truestack-dev/truestack/stack"
)

// 32,768 entries of 48 bytes hold the working set of a compiler's profile.
const cacheBits = 15

// A cachedRule is a rule with its common form spelled out, so that a fast step follows no pointer.
type cachedRule struct {
	key      uint64 // the code's identity, and whether addr is a return address
	addr     uint64
	rule     *Rule
	identify func(*Cursor, *stack.Location)
	cfa      int32 // from the base register
	ra, fp   int16 // from the CFA
	form     stepForm
	fpState  fpState
	kind     stack.Kind
	via      stack.Via
	noCall   bool
	planted  bool
	// isOfRuntime says that the rule may be part of all that a runtime knows of a process.
	isOfRuntime bool
}

type stepForm uint8

const (
	formGeneral stepForm = iota
	formFromSP
	formFromFP
)

type fpState uint8

const (
	fpUnchanged fpState = iota
	fpSaved
	fpLost
)

// ruleCache is two-way associative, so two hot addresses that collide do not evict each other.
type ruleCache [1 << (cacheBits - 1)][2]cachedRule

func keyOf(code *Code, isReturn bool) uint64 {
	if isReturn {
		return code.id<<1 + 1
	}
	return code.id << 1
}

func (c *ruleCache) set(key, addr uint64) *[2]cachedRule {
	const goldenRatio = 0x9e3779b97f4a7c15
	return &c[(addr+key<<32)*goldenRatio>>(64-cacheBits+1)]
}

// find returns the entry for one of a code's own addresses, or nil. It stays valid until the next add.
func (c *ruleCache) find(key, addr uint64) *cachedRule {
	set := c.set(key, addr)
	for i := range set {
		if set[i].addr == addr && set[i].key == key {
			return &set[i]
		}
	}
	return nil
}

func (c *ruleCache) add(cpu *CPU, code *Code, addr uint64, isReturn bool) *cachedRule {
	pc := stack.ExactPC(addr)
	if isReturn {
		pc = stack.ReturnAddress(addr)
	}
	entry := compile(cpu, code.rules.Rule(pc))
	entry.key, entry.addr = keyOf(code, isReturn), addr
	set := c.set(entry.key, addr)
	set[0], set[1] = entry, set[0]
	return &set[0]
}

// ForgetRuntimes drops the rules that lead to a runtime's reader, so that one whose process has ended can be freed.
func (w *Walker) ForgetRuntimes() {
	for i := range w.cache {
		for way := range w.cache[i] {
			if entry := &w.cache[i][way]; entry.isOfRuntime {
				*entry = cachedRule{}
			}
		}
	}
}

func compile(cpu *CPU, rule *Rule) cachedRule {
	general := cachedRule{rule: rule, identify: rule.Identify, kind: rule.Kind, via: rule.Via, noCall: rule.NoCall, planted: rule.Planted}
	general.isOfRuntime = rule.Kind != stack.KindNative && rule.Kind != stack.KindGo || rule.Identify != nil || rule.Host != nil || rule.Stepper != nil
	cfa := &rule.CFA
	ra, raOnStack := slotOffset(&rule.Return)
	if cpu.WordSize != 8 || rule.End != 0 || rule.Stepper != nil || rule.Host != nil ||
		rule.Interrupted || rule.SwitchesStack || !raOnStack ||
		cfa.base != baseRegister || cfa.load || cfa.offset < 0 || cfa.offset > math.MaxInt32 {
		return general
	}
	fast := general
	fast.cfa, fast.ra = int32(cfa.offset), ra
	switch cfa.reg {
	case cpu.SP:
		fast.form = formFromSP
	case cpu.FP:
		fast.form = formFromFP
	default:
		return general
	}
	if rule.Lost.Has(cpu.FP) {
		fast.fpState = fpLost
	}
	for i := range rule.Saved {
		saved := &rule.Saved[i]
		if saved.Reg == cpu.SP {
			return general
		}
		if saved.Reg == cpu.FP {
			offset, ok := slotOffset(&saved.Recipe)
			if !ok {
				return general
			}
			fast.fp, fast.fpState = offset, fpSaved
		}
	}
	return fast
}

func slotOffset(r *Recipe) (int16, bool) {
	return int16(r.offset), r.base == baseCFA && r.load && r.offset == int64(int16(r.offset))
}
