package hotspot

import "strings"

// A role says how the code in a blob, or in a part of the interpreter, treats the stack.
type role uint8

const (
	roleStub role = iota // called like a C function
	roleCompiled
	roleNativeWrapper
	roleInterpreter
	roleFrameless
	roleAdapter // rearranges the arguments between compiled and interpreted code
	// roleMethodEntry is entered as the interpreter is: with the method and the caller's stack pointer in registers.
	roleMethodEntry
	// Handlers rewrite their return address, or the frames above it. They differ in how they are entered.
	roleHandler     // as if called
	roleDeoptimizer // the same
	roleCatcher     // with the return address in a register
	roleSafepoint   // as if called, or from a signal handler
	roleForwarder   // in the frame of another of C1's stubs
	roleBytecode    // runs in a built interpreted frame
	roleResume      // the same, and its address is pushed where a call would have put one
)

// roleOf takes the name of a blob or a routine. Each release wraps the names of C1's stubs in its own way.
func roleOf(name string) role {
	if bare, ok := strings.CutSuffix(name, " Runtime1 stub"); ok {
		return c1Roles[bare]
	}
	if bare, ok := strings.CutPrefix(name, "C1 Runtime "); ok {
		return c1Roles[strings.TrimSuffix(bare, "_blob")]
	}
	return blobRoles[name]
}

var c1Roles = map[string]role{
	"unwind_exception":             roleHandler,
	"handle_exception":             roleHandler,
	"handle_exception_nofpu":       roleHandler,
	"handle_exception_from_callee": roleHandler,
	"forward_exception":            roleForwarder,
}

var blobRoles = map[string]role{
	"nmethod":                roleCompiled,
	"native nmethod":         roleNativeWrapper,
	"Interpreter":            roleInterpreter,
	"vtable chunks":          roleFrameless,
	"InlineCacheBuffer":      roleFrameless,
	"I2C/C2I adapters":       roleAdapter,
	"MethodHandles adapters": roleMethodEntry,
	"SafepointBlob":          roleSafepoint,
	"DeoptimizationBlob":     roleDeoptimizer,
	"UncommonTrapBlob":       roleDeoptimizer,
	"ExceptionBlob":          roleCatcher,
	"forward exception":      roleHandler,
	"forward_exception":      roleHandler,
}

// codeletRoles is keyed by the description of a part of the interpreter, up to any parenthesis.
// All other parts are roleBytecode.
var codeletRoles = map[string]role{
	"method entry point":               roleMethodEntry,
	"native method entry point":        roleMethodEntry,
	"slow signature handler":           roleStub,
	"result handlers for native calls": roleStub,
	"return entry points":              roleResume,
	"invoke return entry points":       roleResume,
	"deoptimization entry points":      roleResume,
}
