package dwarf

import (
	"debug/dwarf"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

const tagGNUCallSite = 0x4109

// RulesOutTailCall reports whether the function that holds a jump lists all its tail calls, and that
// one is not among them. It takes the jump's address and that of the next instruction.
func (d *Data) RulesOutTailCall(jump, next uint64) bool {
	_, b := d.find(jump)
	if b == nil {
		return false
	}
	u := b.unit
	var e entry
	r := wire.At(u.info, b.calls[0].offset)
	function := u.next(&r)
	if function == nil {
		return false
	}
	u.read(&r, function, &e)
	if !e.get(atAllTailCalls).present() {
		return false
	}
	for depth := 1; function.children && depth > 0 && r.Len() > 0; {
		a := u.next(&r)
		switch {
		case a == nil:
			depth--
			continue
		case a.tag == dwarf.TagCallSite || a.tag == tagGNUCallSite:
			u.read(&r, a, &e)
			isThere := u.address(e.get(atCallPC)) == jump || u.address(e.get(atReturnPC)) == next || u.address(e.get(atLowPC)) == next
			if isThere {
				return false
			}
		default:
			u.skip(&r, a)
		}
		if a.children {
			depth++
		}
	}
	return !r.Failed() && d.spend(r.Pos()-b.calls[0].offset)
}
