package hotspot

import (
	"math"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A heapView is the heap as a plan has copied it, or as it is now.
type heapView struct {
	bytes  func(addr uint64, size int) ([]byte, bool)
	follow func(field []byte) uint64
}

// appendFrozen appends the frames in a continuation's chunks. It returns 0 if those are all.
func (c *continuations) appendFrozen(frames []stack.Location, heap heapView, continuation uint64) ([]stack.Location, stack.End) {
	const mostChunks = 1 << 16
	fields, ok := heap.bytes(continuation, copiedOfObject)
	if !ok {
		return frames, stack.EndMemoryMissing
	}
	chunk := heap.follow(fields[c.tail:])
	for range mostChunks {
		if chunk == 0 {
			return frames, 0
		}
		fields, ok = heap.bytes(chunk, copiedOfObject)
		if !ok || !c.isChunk(fields) {
			return frames, stack.EndMemoryMissing
		}
		slot := func(offset uint64) uint64 {
			return chunk + c.firstInChunk + wordSize*(vm.WordAt(fields, offset)&math.MaxUint32)
		}
		top, bottom := slot(c.top), slot(c.bottom)
		chunk = heap.follow(fields[c.parent:])
		reader := chunkReader{continuations: c, heap: heap, sp: top, end: bottom}
		for reader.sp < reader.end {
			frame, end := reader.next()
			if end != 0 {
				return frames, end
			}
			if len(frames) == unwind.MaxFrames {
				return frames, stack.EndDepthLimit
			}
			frames = append(frames, frame)
		}
	}
	return frames, stack.EndBadAddress
}

func (c *continuations) isChunk(fields []byte) bool {
	class := c.classIn(fields)
	if c.chunkClass == 0 && c.readClass(class).name == "jdk/internal/vm/StackChunk" {
		c.chunkClass = class
	}
	return class == c.chunkClass && class != 0
}

// A chunkReader stands on a frame. Interpreted frames in a chunk have distances in words where they had addresses.
type chunkReader struct {
	*continuations
	heap heapView
	sp   uint64 // just above the frame's pc
	// ownSP is where a compiled frame starts, if an interpreted callee has moved sp; or else 0.
	ownSP, end uint64
	isCut      bool
}

// Slots of an interpreted frame on x86-64, from its frame pointer.
const localsSlot, bytecodeSlot = -7 * wordSize, -8 * wordSize

func (k *chunkReader) word(base uint64, offset int64) uint64 {
	data, ok := k.heap.bytes(base+uint64(offset), wordSize)
	k.isCut = k.isCut || !ok
	return vm.WordAt(data, 0)
}

// next returns the frame, and moves to its caller.
func (k *chunkReader) next() (frame stack.Location, end stack.End) {
	before, pc := k.sp, k.word(k.sp, -wordSize)
	if k.isCut {
		return frame, stack.EndMemoryMissing
	}
	b, isSure := k.blobAt(pc - 1)
	if !isSure {
		k.hurry()
		return frame, stack.EndNoRule
	} else if b == nil {
		return frame, stack.EndBadAddress
	}
	frame = stack.Location{Module: k.module, PC: stack.ReturnAddress(pc), Bias: b.Bias, Via: stack.ViaRuntime}
	var size int32
	switch code := b.describer.(type) {
	case *interpreter:
		k.passInterpreted(&frame)
	case *nmethod:
		size = code.frameSize
		k.nameCompiled(&frame, code)
	case *stub:
		size = code.frameSize
		frame.Kind = stack.KindTrampoline
		frame.Token = k.names.token(code.name)
	}
	if size > 0 {
		k.sp = max(k.sp, k.ownSP) + uint64(size)
		k.ownSP = 0
		if k.sp >= k.end-2*wordSize {
			k.sp = k.end
		}
	}
	switch {
	case k.isCut:
		return frame, stack.EndMemoryMissing
	case k.sp <= before || frame.Token == 0:
		return frame, stack.EndBadAddress
	}
	return frame, 0
}

func (k *chunkReader) passInterpreted(frame *stack.Location) {
	link := k.sp - 2*wordSize
	fp := link + k.word(link, 0)*wordSize
	frame.Kind = stack.KindInterpreted
	frame.Token = k.names.token(k.names.unknown(nil))
	if m := k.methodAt(k.word(fp, methodSlot)); m != nil && m.native {
		frame.Kind = stack.KindVMNative
		frame.Token = k.tokenAt(m, 0)
	} else if index := k.word(fp, bytecodeSlot); m != nil && index-m.code < m.codeSize {
		frame.Token = k.tokenAt(m, int32(index-m.code))
	}
	k.sp = fp + 2*wordSize
	k.ownSP = fp + k.word(fp, senderSPSlot)*wordSize
	if locals := fp + k.word(fp, localsSlot)*wordSize; locals+wordSize >= k.end {
		k.sp = k.end
	}
}

// nameCompiled leaves the token 0 if the pc is not that of a call.
func (k *chunkReader) nameCompiled(frame *stack.Location, n *nmethod) {
	frame.Kind = n.kind
	pc := frame.PC.Addr()
	if n.kind != stack.KindJIT {
		frame.Token = k.names.token(n.outermost())
		return
	}
	if pc == n.deoptEntry || pc == n.deoptMHEntry {
		pc = k.word(max(k.sp, k.ownSP), int64(n.originalPC))
	}
	if desc := n.descAfter(pc - 1); desc.pc == pc {
		frame.Token = k.names.token(n.placeOf(desc.scope))
	}
}
