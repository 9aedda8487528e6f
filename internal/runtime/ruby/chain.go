package ruby

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A frame is a control frame, as the plan has copied it.
type frame struct {
	function
	flags               uint64
	pc, sp, environment uint64
	blocks              int // how many it is nested in, with its own

	// hasStalePC says that YJIT is running it, which stores the pc only before a call.
	hasStalePC bool
	// isBetweenInstructions says that its pc may be that of the instruction which is running, or of the next.
	isBetweenInstructions bool
	// isFromC says that it is a method in C that C has called.
	isFromC bool
	// location has no module if the frame is never shown.
	location stack.Location
}

func (f *frame) magic() uint64 { return f.flags & magicMask }

// runsCode leaves out the frames that only mark something, such as that an extension is being loaded.
func (f *frame) runsCode() bool {
	switch f.magic() {
	case methodMagic, blockMagic, classMagic, evalMagic, rescueMagic:
		return true
	case topMagic:
		return f.pc != 0
	}
	return false
}

func (f *frame) isValid() bool {
	return f.runsCode() || slices.Contains([]uint64{topMagic, cMethodMagic, cBlockMagic, dummyMagic}, f.magic())
}

// endsGroup reports whether it is the outermost frame that one call of the loop runs.
func (f *frame) endsGroup() bool { return f.runsCode() && f.flags&finishFlag != 0 }

// A chainReader reads nothing but what the plan has copied, in the plan's order.
type chainReader struct {
	*interpreter
	copied *source
	// The plan copies none of these again.
	recent              [remembered]function
	lastFile, lastOwner uint64
	file                string
	owner               owner
}

// read returns the frames from one address to another, and why it could not read them all, or 0.
// It passes over a first that is known to be half built.
func (r *chainReader) read(addr, end uint64, isFilling bool) (frames []frame, cut stack.End) {
	frames = r.chain[:0]
	for top := addr; addr < end && cut == 0; addr += uint64(r.frameSize) {
		f, failure := r.frameAt(addr, addr-top >= nearFrames*uint64(r.frameSize))
		if addr == top && (isFilling || failure == stack.EndBadAddress && !r.fillsFramesFirst) {
			continue
		}
		if n := len(frames) - 1; n >= 0 && failure == 0 {
			frames[n].isFromC = frames[n].magic() == cMethodMagic && frames[n].startsAt(f.sp)
		}
		cut = failure
		// The outermost frame is only there to be a caller.
		if cut == 0 && end-addr > uint64(r.frameSize) {
			frames = append(frames, f)
		}
		if len(frames) > plan.MaxRun {
			cut = stack.EndBadAddress
		}
	}
	r.chain = frames
	return frames, cut
}

// startsAt reports whether nothing lies between a frame of C's and the top of its caller's values.
// Where Ruby has made the call, the receiver does. The environment may have moved to the heap.
func (f *frame) startsAt(callerSP uint64) bool {
	return f.sp-environmentSize == callerSP || f.environment+word-environmentSize == callerSP
}

func (r *chainReader) frameAt(addr uint64, isFar bool) (f frame, failure stack.End) {
	data := r.copied.read(addr, int(r.frameSize))
	if data == nil {
		return f, stack.EndMemoryMissing
	}
	f = frame{pc: wordAt(data, framePC), sp: wordAt(data, frameSP), environment: wordAt(data, frameEnvironment)}
	environment := r.copied.read(f.environment+word-environmentSize, environmentSize)
	if environment == nil {
		return f, stack.EndMemoryMissing
	}
	f.flags = environmentWord(environment, environmentFlags)
	at := sources{code: wordAt(data, frameCode)}
	at.entry, f.blocks = r.entryOf(environment)
	f.function = r.functionAt(at, isFar)
	if !f.isValid() {
		return f, stack.EndBadAddress
	}
	return f, 0
}

func environmentWord(environment []byte, offset int64) uint64 {
	return wordAt(environment, offset-environmentEntry)
}

// entryOf follows the environments of blocks out to the method's.
func (r *chainReader) entryOf(environment []byte) (entry uint64, blocks int) {
	const deepestBlock = 256
	for range deepestBlock {
		flags := environmentWord(environment, environmentFlags)
		if environment == nil || flags&localFlag != 0 {
			return environmentWord(environment, environmentEntry), blocks
		}
		if flags&magicMask == blockMagic {
			blocks++
		}
		outer := environmentWord(environment, environmentOuter) & addressBits
		environment = r.copied.read(outer+word-environmentSize, environmentSize)
	}
	return 0, 0
}

// readThread fills in a walk's frames. The first native frame with a host says what the thread is doing.
func (i *interpreter) readThread(w *walk, copied *unwind.Cursor, site *unwind.Site, isInYJIT bool) {
	reader := chainReader{interpreter: i, copied: &source{bytes: copied.Bytes}}
	thread, _ := copied.Anchor(threadAnchor)
	name, _ := copied.Word(thread + uint64(i.threadName))
	i.nameOfThread, i.namedWalk = i.text(reader.copied, name), i.target.Walks

	addr, _ := copied.Word(thread + uint64(i.threadContext))
	context, wasCopied := copied.Bytes(addr, contextSize)
	if !wasCopied {
		w.cut = stack.EndMemoryMissing
		return
	}
	if !i.isOnStackOf(wordAt(context, contextTag), site) {
		w.cut = stack.EndNoRule
		return
	}
	isFilling := isInYJIT && i.publishesEarly && isFillingFrame(i.codeFrom(copied))
	top, end := framesOf(context)
	w.frames, w.cut = reader.read(top, end, isFilling)
	switch {
	case len(w.frames) == 0:
	case i.isHalfBuilt(&w.frames[0]):
		w.frames = w.frames[1:]
	case isInYJIT && !isFilling:
		w.frames[0].hasStalePC = true
	default: // also in the C library, which YJIT calls as it compiles the target of a jump
		w.frames[0].isBetweenInstructions = !isInYJIT
	}
	i.locate(w.frames)
}

func framesOf(context []byte) (top, end uint64) {
	return wordAt(context, contextFrame), wordAt(context, contextStack) + wordAt(context, contextStackWords)*word
}

// isOnStackOf takes the latest place to which a context would jump with an exception. While a thread
// switches fibers, it has the context of one and the native stack of the other.
func (i *interpreter) isOnStackOf(tag uint64, site *unwind.Site) bool {
	const leastBetweenFibers = 64 << 10 // Ruby's own stack lies there
	sp, _ := i.target.Sampled.Regs.Get(spRegister)
	return tag < site.CallerSP+leastBetweenFibers && tag >= min(sp, site.SP)
}

// isHalfBuilt takes the innermost frame. A compiler may have put off some of the stores that fill it in.
func (i *interpreter) isHalfBuilt(f *frame) bool {
	switch {
	case i.fillsFramesFirst || !f.runsCode() || f.code == nil:
		return false
	case f.magic() == methodMagic && f.entry.code != 0 && f.entry.code != f.at.code:
		return true
	}
	return !f.code.holds(f.pc) && !i.generated.isFound()
}
