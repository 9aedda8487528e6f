// Package threads writes the stacks of one process at one instant, as text or JSON.
package threads

import (
	"bufio"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/stack"
)

// WriteText writes the process for a person to read: equal stacks once, and recursion folded.
func WriteText(w io.Writer, p *dumped.Process, color bool) error {
	out := printer{bufio.NewWriterSize(w, 64<<10), terminal.Color(color), roll{}}
	for i := range p.Threads {
		out.roll[p.Threads[i].ID] = p.Threads[i].Name
	}
	out.process(p)
	out.deadlocks(p)
	for _, g := range deadlockedFirst(groupMembers(p.Threads), p.Deadlocks) {
		out.group("thread", g)
	}
	for _, g := range groupMembers(p.Goroutines) {
		out.group("goroutine", g)
	}
	for _, g := range groupMembers(p.Tasks) {
		out.group("task", g)
	}
	return out.Flush()
}

type printer struct {
	*bufio.Writer
	terminal.Color
	roll roll
}

func (out printer) linef(format string, args ...any) { fmt.Fprintf(out, format+"\n", args...) }

func (out printer) process(p *dumped.Process) {
	title := "process"
	if p.PID != 0 {
		title += " " + strconv.Itoa(p.PID)
	}
	if p.Name != "" {
		title += ` "` + terminal.Text(p.Name) + `"`
	}
	text := out.Paint(terminal.Bold, title) + ": " + terminal.Count(int64(len(p.Threads)), "thread")
	if len(p.Goroutines) > 0 {
		text += ", " + terminal.Count(int64(len(p.Goroutines)), "goroutine")
	}
	if len(p.Tasks) > 0 {
		text += ", " + terminal.Count(int64(len(p.Tasks)), "task")
	}
	if p.Signal != "" {
		text += ", " + out.Paint(terminal.Red, "ended by "+terminal.Text(p.Signal))
	}
	out.linef("%s", text)
	if p.Samples > 0 {
		out.linef("%s", progress(p))
	}
	for _, note := range p.Notes {
		out.linef("%s %s", out.Paint(terminal.Yellow, "note:"), terminal.Text(note))
	}
}

func (out printer) group(noun string, g *group) {
	first := &g.members[0]
	title := out.Paint(terminal.Bold, noun+" "+g.roster())
	if len(g.members) > 1 {
		title = out.Paint(terminal.Bold, terminal.Count(int64(len(g.members)), noun)) + ": " + g.roster()
	}
	if status := g.status(); status != "" {
		title += " [" + status + "]"
	}
	if first.Signal != "" {
		title += " " + out.Paint(terminal.Red, "received "+terminal.Text(first.Signal))
	}
	out.linef("\n%s", title)
	out.fault(first)
	out.waits(g)

	width := len("#" + strconv.Itoa(max(0, len(g.frames)-1)))
	margin := strings.Repeat(" ", width+4)
	for _, r := range fold(g.frames) {
		for i := r.start; i < r.start+r.period; i++ {
			frame := &first.Stack.Frames[i]
			if frame.Guessed {
				out.linef("%s%s", margin, out.Paint(terminal.Yellow, "[guessed: a caller may be missing here]"))
			}
			if frame.Async {
				out.linef("%s%s", margin, out.Paint(terminal.Cyan, "[async: awaited by]"))
			}
			if frame.LostTailCalls {
				out.linef("%s%s", margin, out.Paint(terminal.Faint, "[tail calls: which ones is not known]"))
			}
			out.linef("  %s  %s", out.Paint(terminal.Faint, fmt.Sprintf("%-*s", width, "#"+strconv.Itoa(i))), out.frameOf(first, frame))
		}
		if r.times > 1 {
			out.linef("%s%s", margin, out.Paint(terminal.Cyan, r.describe()))
		}
	}
	out.end(first.Stack)
	if first.Creator != nil {
		out.linef("  created by %s", out.frame(first.Creator))
	}
}

func (r run) describe() string {
	repeated := fmt.Sprintf("#%d", r.start)
	if r.period > 1 {
		repeated += fmt.Sprintf("-#%d", r.start+r.period-1)
	}
	return fmt.Sprintf("[#%d-#%d: %s again, %s]", r.start+r.period, r.start+r.length()-1, repeated, terminal.Count(int64(r.times-1), "more time"))
}

func (out printer) frame(f *stack.Frame) string {
	text := out.Paint(terminal.Bold, terminal.Text(f.Name()))
	if f.Inlined {
		text += " " + out.Paint(terminal.Cyan, "[inlined]")
	}
	if f.TailCall {
		text += " " + out.Paint(terminal.Cyan, "[tail call]")
	}
	switch f.Kind {
	case stack.KindNative, stack.KindGo:
	case stack.KindSignal:
		text += " " + out.Paint(terminal.Yellow, "[signal handler called]")
	default:
		text += " " + out.Paint(terminal.Cyan, "["+f.Kind.String()+"]")
	}
	if f.File != "" {
		source := terminal.Text(f.File)
		if f.Line != 0 {
			source += ":" + strconv.Itoa(f.Line)
		}
		text += " at " + out.Paint(terminal.Green, source)
	}
	var place string
	switch {
	case f.Inlined || f.Module != nil && f.Function == "":
		return text // the frame below, or the name, says where this is
	case f.Module == nil:
		place = fmt.Sprintf("%#x", f.PC.Addr())
	case f.Kind == stack.KindJIT || f.Kind == stack.KindInterpreted:
		place = path.Base(f.Module.Path) // no file holds the code, so an offset would lead nowhere
	default:
		place = f.Module.NameAt(f.ModulePC().Addr())
	}
	return text + " " + out.Paint(terminal.Faint, "("+terminal.Text(place)+")")
}

var endMeanings = map[stack.End]string{
	stack.EndDepthLimit:    "there are more frames than the limit allows",
	stack.EndMemoryMissing: "the memory that holds the callers is not available",
	stack.EndNoRule:        "nothing describes how to find the last frame's caller",
	stack.EndBadAddress:    "the next step leads outside the code or the stack, which may be corrupt",
	stack.EndUnknown:       "it is not known whether there are more callers",
}

func (out printer) end(s stack.Stack) {
	depth := terminal.Count(int64(s.Depth()), "frame")
	if s.End == stack.EndComplete {
		out.linef("  %s", out.Paint(terminal.Faint, "complete, "+depth))
		return
	}
	out.linef("  %s after %s: %s", out.Paint(terminal.Yellow, "truncated ("+s.End.String()+")"), depth, endMeanings[s.End])
}
