package hot

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/calltree"
	"github.com/truestack-dev/truestack/internal/output/terminal"
)

// WriteTree writes the branches that hold at least the given percentage of the whole profile.
func WriteTree(w io.Writer, tree *calltree.Tree, least float64, color terminal.Color) error {
	out := bufio.NewWriter(w)
	heading := "  total    self"
	if tree.Inverted {
		heading = "  total"
	}
	if tree.BaseWhole > 0 {
		heading += "  change"
	}
	if tree.Scale.HasAmounts {
		heading += "    by amount"
	}
	fmt.Fprintln(out, color.Paint(terminal.Faint, heading+"  function"))
	type line struct {
		calltree.Node
		lead, below string // what stands before its name, and before the names under it
	}
	pending := []line{{Node: tree.Root}}
	for len(pending) > 0 {
		l := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if l.Node != tree.Root {
			fmt.Fprintf(out, "%7s", terminal.Percent(l.Total, tree.Whole))
			if !tree.Inverted {
				fmt.Fprintf(out, " %7s", terminal.Percent(l.Self, tree.Whole))
			}
			if tree.BaseWhole > 0 {
				fmt.Fprint(out, " ", paintGrowth(100*tree.Growth(l.Node), color))
			}
			if tree.Scale.HasAmounts {
				fmt.Fprint(out, " ", paintChange(tree.Scale, weights{l.Base, l.Total}, color))
			}
			fmt.Fprintf(out, "  %s%s\n", color.Paint(terminal.Faint, l.lead), terminal.Text(l.Name))
		}
		shown := tree.Children(l.Node, func(n calltree.Node) bool {
			return 100*max(tree.Share(n), tree.Share(n)-tree.Growth(n)) >= least
		})
		for i, child := range slices.Backward(shown) {
			switch {
			case len(shown) == 1: // a chain is not indented, so deep stacks stay readable
				pending = append(pending, line{child, l.below, l.below})
			case i == len(shown)-1:
				pending = append(pending, line{child, l.below + "└ ", l.below + "  "})
			default:
				pending = append(pending, line{child, l.below + "├ ", l.below + "│ "})
			}
		}
	}
	if tree.Scale.HasAmounts {
		writeWhole(out, tree.Scale, weights{tree.BaseWhole, tree.Whole}, color)
	}
	return out.Flush()
}
