package summary

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

func (out printer) heapTotals(p *profile.Profile) {
	_, live := p.Total()
	text := out.Paint(terminal.Bold, size(live)) + " still live at the end"
	if allocated := p.TotalAllocated(); allocated > 0 { // only the saved format keeps it
		text += fmt.Sprintf(", of %s allocated (%s)", size(allocated), terminal.Percent(live, allocated))
	}
	out.linef("%s", text)
}

func size(bytes int64) string { return logical.Rounded(float64(bytes), "bytes") }

// holders ranks the innermost functions of the program's own, since every stack ends in the allocator.
func (out printer) holders(p *profile.Profile, filter stack.Filter) {
	filter.MaxDepth = 0
	stacks := newRoleStacks(p, filter)
	held := map[string]int64{}
	for i := range p.Samples {
		if sample := &p.Samples[i]; sample.Value > 0 {
			roles, _ := stacks.of(sample.Stack)
			held[blamed(roles)] += sample.Value
		}
	}
	if len(held) == 0 {
		return
	}
	_, live := p.Total()
	names := heaviestFirst(held)
	out.linef("\n%s", out.Paint(terminal.Faint, "  share      live  allocated by"))
	for _, name := range names[:min(len(names), hottestShown)] {
		out.linef("%7s %9s  %s", terminal.Percent(held[name], live), size(held[name]), terminal.Text(name))
	}
}
