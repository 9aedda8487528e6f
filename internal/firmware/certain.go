package firmware

import (
	"slices"

	"github.com/truestack-dev/truestack/stack"
)

// certainCalls describes a frame that is in one of several calls of its function: only so many of the
// outer source calls at its address are certain, and their lines are not. It is at least 1.
type certainCalls int

// token is how a location carries it to [imageRules.Symbols]. Other locations have no token.
func (n certainCalls) token() uint64 { return uint64(n) }

func certainCallsOf(token uint64) (n certainCalls, isInDoubt bool) {
	return certainCalls(token), token != 0
}

// sharedCalls counts the outer source calls that some call instructions have in common with one of them.
func (im *Image) sharedCalls(chosen call, others []call) certainCalls {
	own := im.module.Symbols(chosen.returnsTo-1, 0)
	shared := len(own)
	for _, other := range others {
		theirs := im.module.Symbols(other.returnsTo-1, 0)
		n := 1
		for n < min(shared, len(theirs)) && own[len(own)-1-n].Function == theirs[len(theirs)-1-n].Function {
			n++
		}
		shared = n
	}
	return certainCalls(shared)
}

// Symbols leaves out what is not certain.
func (r imageRules) Symbols(addr, token uint64) []stack.Symbol {
	symbols := r.Module.Symbols(addr, 0)
	certain, isInDoubt := certainCallsOf(token)
	if !isInDoubt {
		return symbols
	}
	symbols = slices.Clone(symbols[max(len(symbols)-int(certain), 0):])
	for i := range symbols {
		symbols[i].Line, symbols[i].Column = 0, 0
	}
	return symbols
}
