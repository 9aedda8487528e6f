package html

import (
	"github.com/truestack-dev/truestack/internal/output/listing"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
)

// A source is the part of a file that the page's functions take up.
type source struct {
	File   string         `json:"file"`
	Module string         `json:"module"`
	Path   string         `json:"path"`
	Doubt  string         `json:"doubt"`
	Lines  map[int]string `json:"lines"`
}

// sources has nothing unless the user has asked for it: a page gets shared.
func (e *encoder) sources() []*source {
	all := []*source{}
	if e.profile.FindSource == nil {
		return all
	}
	frames := make([][]logical.FrameID, e.stacks.FunctionCount())
	for i, shown := range e.shown {
		if id := logical.FrameID(i); shown && e.stacks.Line(id) > 0 {
			frames[e.stacks.Function(id)] = append(frames[e.stacks.Function(id)], id)
		}
	}
	known := map[[2]string]*source{}
	for function, ids := range frames {
		f := e.stacks.Describe(int32(function))
		if len(ids) == 0 || f.File == "" {
			continue
		}
		found := e.profile.FindSource(e.stacks.Frame(ids[0]))
		key := [2]string{terminal.Text(f.File), terminal.Text(modulePath(f.Module))}
		if known[key] == nil {
			known[key] = &source{File: key[0], Module: key[1], Path: terminal.Text(found.Path), Doubt: terminal.Text(found.Doubt), Lines: map[int]string{}}
			all = append(all, known[key])
		}
		var weighty []int
		for _, id := range ids {
			weighty = append(weighty, int(e.stacks.Line(id)))
		}
		for _, line := range listing.Excerpt(f.Line, weighty, len(found.Lines)) {
			known[key].Lines[line] = listing.Text(found.Lines[line-1])
		}
	}
	return all
}
