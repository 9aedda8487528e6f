// Package stack is the model that every part of truestack shares.
//
// A walk gives a [Trace]: physical frames, as addresses. Symbolizing it gives a [Stack]: logical
// frames, with names and inlined calls. A [Filter] then chooses which of those to show. Both carry
// an [End], which says whether the outermost frame is a real root and, if not, why the walk stopped.
package stack

// A PC is a code address that knows whether it is exact or a return address.
type PC struct {
	addr     uint64
	isReturn bool
}

// ExactPC is the address of the instruction about to run: that of the innermost frame, or of one
// that a signal interrupted.
func ExactPC(addr uint64) PC { return PC{addr: addr} }

// ReturnAddress is the address that a call in progress will return to.
func ReturnAddress(addr uint64) PC { return PC{addr: addr, isReturn: true} }

// Addr returns the address as the machine holds it.
func (pc PC) Addr() uint64 { return pc.addr }

// IsReturn reports whether pc is a return address.
func (pc PC) IsReturn() bool { return pc.isReturn }

// Shifted returns the same kind of pc at another address.
func (pc PC) Shifted(by uint64) PC {
	pc.addr += by
	return pc
}

// Lookup returns the address that identifies the frame's function and source line. A return
// address can be the first byte of the next function, so it steps back into the call.
func (pc PC) Lookup() uint64 {
	if pc.isReturn {
		return pc.addr - 1
	}
	return pc.addr
}

// A Module is a body of code with addresses of its own: a file, the kernel, or a runtime's
// generated code. Modules are compared by pointer.
type Module struct {
	Path    string
	BuildID string // lower-case hex, or empty
	Base    uint64 // the module's own address of its first byte
	Size    uint64
	Symbols SymbolSource // nil if nothing can name the code
}

// A SymbolSource names the code of one module.
type SymbolSource interface {
	// Symbols returns the calls in progress at one of the module's own addresses, innermost first:
	// any inlined functions, then the function that holds the code. It returns none for an address
	// that it cannot name. The token is that of the [Location].
	Symbols(addr, token uint64) []Symbol
}

// A Symbol is a place in a source function. Unknown fields are zero.
type Symbol struct {
	Function  string // qualified and demangled, without parameters
	Linkage   string // as the linker spells it, where that differs
	File      string
	Line      int
	Column    int
	StartLine int    // where the function is declared
	Start     uint64 // the module's own address of the function's code; 0 in an inlined call
	Wrapper   bool   // compiler-made glue that the language's own traces leave out
	Glue      bool   // a Wrapper of an interpreter's, whose time belongs to the frame that called it
	Hidden    bool   // the language's own traces leave it out, though it is more than glue
	// Generated is where the code that ran is, if a source map has given the rest. It is otherwise nil.
	Generated *Position
}

// A Position is a place in a file. Lines and columns count from 1.
type Position struct {
	File         string
	Line, Column int
}

// A Location is one physical frame.
type Location struct {
	Module *Module // nil if the pc lies in no known code
	PC     PC      // in the target's address space
	Bias   uint64  // what loading added to the module's own addresses
	Token  uint64  // a runtime's name for what shared code, such as an interpreter, is running
	Kind   Kind
	Via    Via

	// TailCall says that it had left the stack by a tail call, and that the code proves it was there.
	TailCall bool
	// LostTailCalls says that tail calls lie between it and its callee, and nothing proves which.
	LostTailCalls bool
	// Async says that it has not called its callee, but awaits it.
	Async bool
	// Suspended says that it is not on the thread's stack, so only [ViewAsync] shows it.
	Suspended bool
	// AsyncEnd is set on the frame that runs a task. [ViewAsync] ends before it, for that reason.
	AsyncEnd End
}

// ModulePC returns the pc as an address of the module's own, which is the same in every process.
func (l *Location) ModulePC() PC { return PC{addr: l.PC.addr - l.Bias, isReturn: l.PC.isReturn} }

// Offset returns the distance of the pc from the start of its module.
func (l *Location) Offset() uint64 {
	if l.Module == nil {
		return l.PC.addr
	}
	return l.PC.addr - l.Bias - l.Module.Base
}

// A Trace is the physical frames of one thread, innermost first.
type Trace struct {
	Locations []Location
	End       End
}

// A Frame is one logical frame: a call in the source. Inlined frames repeat the Location of the
// physical frame that holds them.
type Frame struct {
	Location
	Symbol
	Inlined bool // the function was inlined into its caller
	Guessed bool // frames may be missing between this frame and its callee
}

// A Stack is the logical frames of one thread, innermost first.
type Stack struct {
	Frames []Frame
	End    End
}

// Depth returns the number of frames. It is never stored, so it cannot disagree with them.
func (s Stack) Depth() int { return len(s.Frames) }

// Exact reports whether the stack reaches a root with no guess on the way.
func (s Stack) Exact() bool {
	for i := range s.Frames {
		if s.Frames[i].Guessed {
			return false
		}
	}
	return s.End == EndComplete
}
