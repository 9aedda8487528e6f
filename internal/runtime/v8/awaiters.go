package v8

import (
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// awaiters is the unwind.Host of the builtins that resume a task.
type awaiters struct{ *reader }

// AppendFrames implements unwind.Host.
func (a awaiters) AppendFrames(frames []stack.Location, native *unwind.Cursor, at *unwind.Site) ([]stack.Location, stack.End) {
	if at.Inner > 0 {
		return frames, 0
	}
	c := linkReader{reader: a.reader, copied: native, frames: frames}
	closure := a.slot(native, functionSlot)
	at.AsyncEnd = c.follow(c.field(c.field(closure, int64(a.shared)+word), firstSlot))
	return c.frames, 0
}

// callback is the unwind.Host of the builtins that run a callback of then. Its awaiters are not read.
type callback struct{}

var callbackRunners = []string{"PromiseFulfillReactionJob", "PromiseRejectReactionJob"}

// AppendFrames implements unwind.Host.
func (callback) AppendFrames(frames []stack.Location, _ *unwind.Cursor, at *unwind.Site) ([]stack.Location, stack.End) {
	at.AsyncEnd = stack.EndUnknown
	return frames, 0
}

// A linkReader reads what the plan has copied.
type linkReader struct {
	*reader
	copied *unwind.Cursor
	frames []stack.Location
	isCut  bool
}

// word also serves a thread that stands still in C code, which has broken the chain that the plan follows.
func (c *linkReader) word(addr uint64) (uint64, bool) {
	if !c.standsStill {
		return c.copied.Word(addr)
	}
	return c.CheckedWord(addr)
}

func (c *linkReader) field(object uint64, offset int64) uint64 {
	value, ok := c.word(object - pointerTag + uint64(offset))
	c.isCut = c.isCut || !ok || !isPointer(object)
	return value
}

// follow starts from the task that is running.
func (c *linkReader) follow(link uint64) stack.End {
	for n := range mostLinks {
		if !c.isCut && !isPointer(link) {
			return stack.EndComplete // a promise with no reaction
		}
		kind := uint16(c.field(c.field(link, 0), mapType-4) >> 32)
		if c.isCut { // or the collector was moving it
			return stack.EndMemoryMissing
		}
		switch kind {
		case c.asyncFunctionType, c.asyncGeneratorType:
			if n > 0 && !c.addAwaiter(link) {
				return stack.EndUnknown
			}
			link = c.field(link, generatorNext)
		case c.promiseType:
			if isPending := smi(c.field(link, promiseFlags))&3 == 0; !isPending {
				return stack.EndComplete
			}
			link = c.field(link, promiseReactions)
		case c.requestType:
			link = c.field(link, requestPromise)
		case c.capabilityType:
			link = c.field(link, capabilityPromise)
		case c.reactionType:
			if isPointer(c.field(link, c.reactionNext)) { // it has several, and none is the caller
				return stack.EndUnknown
			}
			link = c.passReaction(link)
		case c.oddballType: // undefined: the result goes nowhere
			return stack.EndComplete
		default:
			return stack.EndUnknown
		}
	}
	return stack.EndDepthLimit
}

func (c *linkReader) passReaction(reaction uint64) (next uint64) {
	for _, h := range c.handlers {
		closure := c.field(reaction, c.reactionNext+2*word)
		if h.rejects {
			closure = c.field(reaction, c.reactionNext+word)
		}
		// A handler may be undefined, and then what the plan has followed may have led nowhere.
		shared, _ := c.word(closure - pointerTag + c.shared)
		if id, _ := c.word(shared - pointerTag + uint64(c.builtinID)); id != h.id {
			continue
		}
		if h.shown != nil {
			c.add(site{calls: h.shown}, stack.KindVMNative)
		}
		return c.field(c.field(closure, int64(c.shared)+word), h.slot)
	}
	return c.field(reaction, c.reactionNext+3*word)
}

// addAwaiter reports false if the function is not suspended.
func (c *linkReader) addAwaiter(generator uint64) bool {
	shared, offset := c.field(c.field(generator, generatorFunction), int64(c.shared)), c.field(generator, generatorOffset)
	if c.isCut || smi(c.field(generator, generatorState)) < 0 || isPointer(offset) {
		return false
	}
	c.add(site{function: c.functionWith(shared), offset: c.bytecodeOffset(offset)}, stack.KindInterpreted)
	return true
}

func (c *linkReader) add(at site, kind stack.Kind) {
	location := stack.Location{Kind: kind, Suspended: true, Async: true}
	c.names.name(&location, at)
	c.frames = append(c.frames, location)
}

// functionWith takes a SharedFunctionInfo that the plan has copied the address of. It returns nil if it is not sure.
func (r *reader) functionWith(shared uint64) *function {
	f := r.suspended[shared]
	if f == nil || !r.isStillThere(f) {
		f = r.readFunction(shared)
		r.suspended[shared] = f
	}
	if f == nil || !r.proves(&f.sighting) {
		return nil
	}
	r.seekPositions(f)
	return f
}
