package symbols

import (
	"errors"
	"fmt"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/format/pclntab"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// A goTable is the debug data that Go's linker leaves in a file, even a stripped one. It is read here,
// as DWARF is, since naming the addresses of a file needs no process and no runtime.
type goTable struct {
	*pclntab.Table
	namer     *pclntab.Namer
	calls     []pclntab.Call
	functions map[pclntab.Source]*source.Function
}

// loadGoTable returns nil if the file has no Go code.
func (t *Table) loadGoTable() *goTable {
	table, err := pclntab.New(t.file)
	if err != nil {
		if !errors.Is(err, pclntab.ErrNoTable) {
			t.warn(fmt.Errorf("cannot read %s: %w", t.file.Path, err))
		}
		return nil
	}
	return &goTable{Table: table, namer: table.NewNamer(), functions: map[pclntab.Source]*source.Function{}}
}

// appendFrames reports false if addr is not in Go code.
func (g *goTable) appendFrames(frames []source.Frame, addr uint64) ([]source.Frame, bool) {
	f, ok := g.FuncAt(addr)
	if !ok {
		return frames, false
	}
	g.calls = g.namer.AppendCalls(g.calls[:0], &f, addr)
	for i, call := range g.calls {
		function := g.functions[call.Source]
		if function == nil {
			function = source.FromSymbol(g.Describe(call.Source))
			g.functions[call.Source] = function
		}
		frame := source.Frame{Function: function, Position: dwarf.Position{File: call.File, Line: call.Line}}
		if i == len(g.calls)-1 {
			frame.Start = f.Entry
		}
		frames = append(frames, frame)
	}
	return frames, true
}
