// Package svg draws a flame graph as a still picture, with no script.
package svg

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"html"
	"io"
	"math"
	"strings"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/calltree"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// In pixels.
const (
	width, margin, heading = 1200, 10, 52
	rowHeight, letterWidth = 17, 6.7
	narrowest              = 0.3
)

const opening = `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="ui-monospace,Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="11" fill="#1f160c">
<defs><pattern id="warning" width="8" height="8" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="8" height="8" fill="#f58f85"/><rect width="3" height="8" fill="#fac7c2"/></pattern></defs>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%[3]d" y="22" font-size="15" font-weight="bold">%[4]s</text>
<text x="%[3]d" y="40" fill="#6b6862">%[5]s</text>
`

type box struct {
	calltree.Node
	x, width float64
	row      int
}

// Write draws callers above their callees. With a base, the colours show what has changed.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	tree := calltree.TopDown(p, filter)
	boxes := layOut(tree)
	out := bufio.NewWriterSize(w, 64<<10)
	warnings := warningLines(p)
	top := heading + len(warnings)*rowHeight
	height := top + (boxes[len(boxes)-1].row+1)*rowHeight + margin
	fmt.Fprintf(out, opening, width, height, margin, escape(shorten(p.Title, 125)), escape(caption(p, filter, tree)))
	for i, line := range warnings {
		fmt.Fprintf(out, `<text x="%d" y="%d" fill="#b45309">%s</text>`+"\n", margin, heading+5+i*rowHeight, html.EscapeString(line))
	}
	for _, b := range boxes {
		y, note, style := top+b.row*rowHeight, "", ""
		if b.Inlined {
			note, style = ", inlined", ` font-style="italic"`
		}
		if p.Base != nil {
			note += fmt.Sprintf(", %+.1f points", 100*tree.Growth(b.Node))
		}
		if tree.Scale.HasAmounts {
			note += ", " + tree.Scale.SpellGrowth(tree.Scale.Change(b.Base, b.Total))
		}
		fmt.Fprintf(out, `<g><title>%s (%s, %s%s)</title><rect x="%.1f" y="%d" width="%.1f" height="%d" rx="2" fill="%s"/>`,
			escape(b.Name), logical.Amount(p, b.Total), escape(terminal.Percent(b.Total, tree.Whole)), note,
			b.x, y, max(b.width-0.7, narrowest), rowHeight-1, fill(tree, b.Node))
		if letters := int((b.width - 6) / letterWidth); letters >= 3 {
			fmt.Fprintf(out, `<text x="%.1f" y="%d"%s>%s</text>`, b.x+3, y+12, style, escape(shorten(b.Name, letters)))
		}
		fmt.Fprintln(out, "</g>")
	}
	fmt.Fprintln(out, "</svg>")
	return out.Flush()
}

// layOut returns the boxes that can be seen, row by row.
func layOut(tree *calltree.Tree) []box {
	boxes := []box{{Node: tree.Root, x: margin, width: width - 2*margin}}
	widthOf := func(n calltree.Node) float64 { return tree.Share(n) * boxes[0].width }
	for i := 0; i < len(boxes); i++ {
		x := boxes[i].x
		for _, child := range tree.Children(boxes[i].Node, func(n calltree.Node) bool { return widthOf(n) >= narrowest }) {
			boxes = append(boxes, box{Node: child, x: x, width: widthOf(child), row: boxes[i].row + 1})
			x += widthOf(child)
		}
	}
	return boxes
}

func isTruncated(n calltree.Node) bool {
	_, cut := marks.ParseTruncated(n.Name)
	return cut
}

func caption(p *profile.Profile, filter stack.Filter, tree *calltree.Tree) string {
	if filter.MaxDepth > 0 { // the user's cut is no fault of a stack
		filter.MaxDepth = 0
		tree = calltree.TopDown(p, filter)
	}
	complete := tree.Whole
	for _, root := range tree.Children(tree.Root, isTruncated) {
		complete -= root.Total
	}
	text := logical.Amount(p, tree.Whole)
	if p.Unchecked {
		text += ", " + terminal.Percent(complete, tree.Whole) + " in stacks from another tool that were not checked"
	} else {
		text += ", " + terminal.Percent(complete, tree.Whole) + " in complete stacks"
	}
	if p.Lost > 0 {
		text += ", " + terminal.Count(int64(p.Lost), "sample") + " lost"
	}
	if tree.Scale.HasAmounts {
		text += ". " + tree.Scale.Describe(tree.Scale.Change(tree.BaseWhole, tree.Whole))
	}
	if p.Base != nil {
		text += ". Red has a larger share than in the base, and blue a smaller one."
	}
	return text
}

// warningLines breaks the warnings into lines, which SVG does not do itself.
func warningLines(p *profile.Profile) (lines []string) {
	const letters = 170
	add := func(text string) {
		line := "Warning:"
		for word := range strings.FieldsSeq(terminal.Text(text)) {
			if len(line)+len(word) >= letters {
				lines, line = append(lines, line), word
			} else {
				line += " " + word
			}
		}
		lines = append(lines, line)
	}
	for _, warning := range p.Warnings {
		add(warning)
	}
	if p.Base != nil {
		for _, warning := range p.Base.Warnings {
			add("in the base, " + warning)
		}
	}
	return lines
}

var hues = map[stack.Kind]int{
	stack.KindNative: 30, stack.KindGo: 190, stack.KindKernel: 262, stack.KindJIT: 135, stack.KindInterpreted: 75,
	stack.KindVMNative: 168, stack.KindTrampoline: 220, stack.KindSignal: 330,
}

func fill(tree *calltree.Tree, n calltree.Node) string {
	switch {
	case n.Marker && (isTruncated(n) || n.Name == marks.Guessed):
		return "url(#warning)"
	case n.Marker:
		return "#eeedea"
	case tree.BaseWhole > 0:
		growth, hue := tree.Growth(n), 4
		if growth < 0 {
			hue = 215
		}
		relative := math.Abs(growth) / max(tree.Share(n), tree.Share(n)-growth)
		return fmt.Sprintf("hsl(%d,%.0f%%,%.0f%%)", hue, min(90, 400*relative), 92-26*math.Sqrt(relative))
	}
	shade, lightness := int(crc32.ChecksumIEEE([]byte(n.Name))%15), 66
	if n.Inlined {
		lightness = 82
	}
	return fmt.Sprintf("hsl(%d,80%%,%d%%)", hues[n.Kind]+shade-7, lightness+shade/2)
}

func shorten(text string, letters int) string {
	if runes := []rune(terminal.Text(text)); len(runes) > letters {
		return string(runes[:letters-1]) + "…"
	}
	return text
}

func escape(text string) string { return html.EscapeString(terminal.Text(text)) }
