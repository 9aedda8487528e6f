package threads

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/stack"
)

func (out printer) fault(t *dumped.Thread) {
	if fault := t.Fault; fault != nil {
		text := fault.Cause
		if fault.HasAddress {
			text += fmt.Sprintf(" at address %#x", fault.Address)
		}
		if fault.HasPC {
			text += fmt.Sprintf(", pc %#x", fault.PC)
		}
		out.linef("  %s", out.Paint(terminal.Red, "fault: "+text))
	}
	if overflow := t.Overflow; overflow != nil {
		text := fmt.Sprintf("stack overflow: the stack pointer is %s past its limit, %#x", terminal.Count(int64(overflow.Bytes), "byte"), overflow.Limit)
		out.linef("  %s", out.Paint(terminal.Red, text))
	}
}

func (out printer) frameOf(t *dumped.Thread, f *stack.Frame) string {
	if exception := t.Exception(f); exception != "" {
		return out.Paint(terminal.Bold, terminal.Text(f.Name())) + " " + out.Paint(terminal.Yellow, exception)
	}
	return out.frame(f)
}

func (e *jsonEncoder) fault(t *dumped.Thread) {
	if fault := t.Fault; fault != nil {
		e.key("fault")
		e.open()
		e.text("cause", fault.Cause)
		if fault.HasAddress {
			e.address("address", fault.Address)
		}
		if fault.HasPC {
			e.address("pc", fault.PC)
		}
		e.close()
	}
	if overflow := t.Overflow; overflow != nil {
		e.key("stack_overflow")
		e.open()
		e.address("limit", overflow.Limit)
		e.number("bytes", int64(overflow.Bytes))
		e.close()
	}
}
