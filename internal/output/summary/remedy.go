package summary

import (
	"cmp"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A cause is an end reason, told apart where the remedies differ.
type cause struct {
	end    stack.End
	detail detail
}

type detail uint8

const (
	noDetail detail = iota
	hiddenGuess
	unknownAwaiters
	noUserStack
	foreignCPU
	unmappedCode
	unreadFile
	generatedCode
	runtimeCode
	goCode
	interpreterFrames
)

// detailOf goes by the outermost frame of a walk, which is nil if it has none.
func detailOf(end stack.End, outermost *profile.Location, sizesKnown bool) detail {
	hasUserFrames := outermost != nil && outermost.Kind != stack.KindKernel
	switch {
	case end == stack.EndMemoryMissing && !hasUserFrames:
		return noUserStack
	case end == stack.EndNoRule && !hasUserFrames:
		return foreignCPU
	case end == stack.EndDepthLimit || end == stack.EndUnknown || !hasUserFrames:
		return noDetail
	case outermost.Module == nil:
		return unmappedCode
	case len(outermost.Symbols) > 0 && outermost.Symbols[0].Glue && end != stack.EndMemoryMissing:
		return interpreterFrames
	case end == stack.EndMemoryMissing:
		return noDetail
	case marks.InKnownRuntime(&outermost.Location):
		return runtimeCode
	case marks.IsManaged(outermost.Kind) || marks.HasNoFile(outermost.Module):
		return generatedCode
	case sizesKnown && !marks.WasRead(outermost.Module):
		return unreadFile
	case outermost.Kind == stack.KindGo:
		return goCode
	}
	return noDetail
}

func (c cause) remedy(memoryRemedy string) string {
	switch c.detail {
	case hiddenGuess:
		return "the filters hid a guessed frame and all its callers; --view raw without --hide shows them"
	case unknownAwaiters:
		return "the stack is whole, but what awaits its task is not known, or is more than one; --view managed shows its callers"
	case noUserStack:
		return "sampled in the kernel during exec or exit, when there is no user stack; nothing to fix"
	case foreignCPU:
		return "the program is for a CPU whose stacks truestack cannot walk here, such as 32-bit Arm"
	case unmappedCode:
		return "nothing was known to be mapped there: the records of it were lost, or the process ended before it could be read"
	case unreadFile:
		return "that file could not be read; keep it in place and readable while recording, or for perf.data give it with --elf"
	case generatedCode:
		return "a JIT made that code, and its frame is unknown there; it can give unwind records in a jitdump file, or keep frame pointers"
	case runtimeCode:
		return "the runtime keeps the caller elsewhere at that instruction, has switched stacks, or freed the code before it could be read; nothing to fix in your build"
	case goCode:
		return "Go's tables do not describe that frame, as in assembly that switches stacks; nothing to fix in your build"
	case interpreterFrames:
		return "the interpreter was linking a frame, or a library such as greenlet had switched its stack; nothing to fix in your build"
	case noDetail:
	}
	switch c.end {
	case stack.EndMemoryMissing:
		return cmp.Or(memoryRemedy, "the capture did not hold the rest of the stack")
	case stack.EndNoRule:
		return "nothing describes the outermost frame; build that code with -fasynchronous-unwind-tables"
	case stack.EndBadAddress:
		return "the next step left the code or the stack; \"truestack verify\" finds wrong unwind tables"
	case stack.EndDepthLimit:
		return "the stack is deeper than a walk goes; look for runaway recursion"
	default:
		return "only addresses were recorded, and no root is among them"
	}
}
