package ruby

import "github.com/truestack-dev/truestack/internal/runtime/vm"

// A lastFrame holds the latest questions at one depth of the stack, with their answers. Most frames are
// those of the sample before, and comparing is cheaper than a look-up.
type lastFrame struct {
	naming   naming
	function vm.FunctionID

	methodID uint64
	method   string

	code *code
	pc   uint64
	line int
}

func (f *functions) functionLike(last *lastFrame, n naming) vm.FunctionID {
	if last.naming != n {
		last.naming = n
		last.function = f.functionOf(n)
	}
	return last.function
}

func (i *interpreter) nameOfMethod(last *lastFrame, id uint64) string {
	if last.methodID != id || last.method == "" {
		last.methodID = id
		last.method = i.symbolName(id)
	}
	return last.method
}

func (i *interpreter) lineOf(last *lastFrame, f *frame) int {
	if last.code != f.code || last.pc != f.pc || last.line == 0 {
		last.code = f.code
		last.pc = f.pc
		last.line = i.lineAt(f.code, f.pc)
	}
	return last.line
}
