// Jit is a small virtual machine that compiles demo.toy to x86-64 code and runs it. It describes that
// code to package vmtrace, and takes a stack trace of itself whenever the program makes an exception.
//
//	go run ./examples/jit
package main

import (
	_ "embed"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/truestack-dev/truestack/stack"
)

//go:embed demo.toy
var demo string

func main() {
	if err := runMain(os.Stdout, demo); err != nil {
		log.Fatal(err)
	}
}

// exceptionFilter leaves what a programmer expects of an exception: none of the VM's own frames, and
// none of those that are only making the exception.
func (p *program) exceptionFilter() stack.Filter {
	return stack.Filter{View: stack.ViewManaged, Skip: func(frame *stack.Frame) bool {
		class, name, _ := strings.Cut(frame.Function, ".")
		return p.extends(class, "Throwable") && (name == "<init>" || name == "fillInStackTrace")
	}}
}

func (p *program) printException(out io.Writer, trace stack.Trace) {
	s := p.exceptionFilter().Apply(trace.Symbolize())
	fmt.Fprintf(out, "exception at depth %d (%v)\n", s.Depth(), s.End)
	for _, frame := range s.Frames {
		fmt.Fprintf(out, "  at %s (%s:%d)\n", frame.Function, frame.File, frame.Line)
	}
}
