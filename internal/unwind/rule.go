package unwind

import (
	"sync/atomic"

	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/stack"
)

// A Space finds the code at an address. A *codemap.Map[*Code] is one.
type Space interface {
	Lookup(addr, time uint64) (codemap.Range[*Code], bool)
}

// An Observer is a Space whose answers depend on what was copied with the stack.
type Observer interface {
	// Observe is told of each snapshot before its walk, and of nil after it.
	Observe(snapshot *Snapshot)
}

// Code is a module with the means to unwind it. Rules are cached by its identity, so one Code
// should serve every process that runs the module, and changed instructions need a new one.
type Code struct {
	module *stack.Module
	rules  RuleSource
	id     uint64
}

var lastCodeID atomic.Uint64

// NewCode returns code that the walker unwinds by the given rules.
func NewCode(module *stack.Module, rules RuleSource) *Code {
	return &Code{module: module, rules: rules, id: lastCodeID.Add(1)}
}

// Module returns the module that frames in this code belong to.
func (c *Code) Module() *stack.Module { return c.module }

// Rule returns the rule at one of the module's own addresses. Unlike a walker, it caches nothing.
func (c *Code) Rule(pc stack.PC) *Rule { return c.rules.Rule(pc) }

// A RuleSource describes the frames of one module.
type RuleSource interface {
	// Rule returns the rule at one of the module's own addresses. It is never nil, must not change
	// afterwards, and is cached, so it may be slow to find.
	Rule(pc stack.PC) *Rule
}

// A Rule says, for one pc, what the frame is and how to find its caller.
type Rule struct {
	Kind stack.Kind // of this frame
	Via  stack.Via  // of the caller that the rule finds

	// End, if set, stops the walk at this frame: it is a root, or nothing describes it.
	End stack.End
	// NoCall marks a return address that follows no call instruction and that no runtime planted.
	// The step that produced it was wrong, so it is not a frame.
	NoCall bool
	// Planted marks a return address that a runtime made up. No call precedes it, so the frame
	// is named by the address itself.
	Planted bool

	CFA    Recipe // the canonical frame address: the caller's stack pointer, unless Saved has that
	Return Recipe // the caller's pc
	Saved  []Saved
	Lost   RegSet // callee-saved registers whose value in the caller cannot be had

	Interrupted   bool // the caller was interrupted and did not call, so its pc is exact
	SwitchesStack bool // the caller's stack pointer need not lie above this frame's
	LinksFrames   bool // every frame that is not empty has a frame pointer, whatever CFA goes by

	// Identify, if set, says what the code is running in this frame, such as an interpreter's
	// method. It may set the location's Token, Kind and Module.
	Identify func(frame *Cursor, location *stack.Location)
	// Host, if set, gives the frames that this one runs on behalf of, as an interpreter's loop does.
	Host Host
	// Stepper, if set, finds the caller in place of the recipes.
	Stepper Stepper
	// Fallback, if set, gives a second opinion when this rule leads to no real caller. It is like
	// [RuleSource.Rule], but may return nil and is not cached.
	Fallback func(pc stack.PC) *Rule
}

// NotACall is the rule of a return address that follows no call.
var NotACall = &Rule{NoCall: true}

// Saved says where the caller's value of a register is.
type Saved struct {
	Reg Reg
	Recipe
	// Popped says that an epilogue has given up the slot, so the register itself holds the value
	// if the capture has no bytes below the stack pointer.
	Popped bool
}

// A Recipe computes a value from the frame: a base plus an offset, and then perhaps a load.
type Recipe struct {
	base   recipeBase
	reg    Reg
	load   bool
	offset int64
	expr   Expression
}

type recipeBase uint8

const (
	baseNone recipeBase = iota
	baseCFA
	baseRegister
	baseExpression
)

// FromCFA is the frame's canonical frame address plus an offset.
func FromCFA(offset int64) Recipe { return Recipe{base: baseCFA, offset: offset} }

// FromRegister is the frame's value of a register plus an offset.
func FromRegister(reg Reg, offset int64) Recipe {
	return Recipe{base: baseRegister, reg: reg, offset: offset}
}

// FromExpression is the result of an expression.
func FromExpression(expr Expression) Recipe { return Recipe{base: baseExpression, expr: expr} }

// Load is the word in memory at the address that r computes.
func (r Recipe) Load() Recipe {
	r.load = true
	return r
}

// Register returns the parts of a recipe that [FromRegister] made. It reports false for any other.
func (r Recipe) Register() (reg Reg, offset int64, ok bool) {
	return r.reg, r.offset, r.base == baseRegister && !r.load
}

// An Expression computes a value that no simple recipe can.
type Expression interface {
	// Eval gets 0 for the canonical frame address while that itself is being computed.
	Eval(frame *Cursor, cfa uint64) (uint64, bool)
}

// A Stepper finds a caller by a runtime's own logic.
type Stepper interface {
	// Step sets the caller's pc, stack pointer and whatever else it can recover, and returns 0.
	// Otherwise it returns why the walk ends here. The walker checks the pc.
	Step(frame *Cursor, caller *Registers) stack.End
}
