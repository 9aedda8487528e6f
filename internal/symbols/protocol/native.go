package protocol

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// AppendText appends truestack's own answer for an address: one line for each frame.
func AppendText(out []byte, table *symbols.Table, addr uint64) []byte {
	return describe(out, table, addr, func(out []byte, frames []source.Frame) []byte {
		if len(frames) == 0 {
			frames = unknownFrames
		}
		for i := range frames {
			f := &frames[i]
			out = append(strconv.AppendUint(append(out, "0x"...), addr, 16), ' ')
			out = source.AppendText(out, cmp.Or(f.Function.Name(), unknown))
			if f.File != "" {
				out = source.AppendPosition(append(out, " at "...), f.Position)
			}
			if i < len(frames)-1 {
				out = append(out, " (inlined)"...)
			}
			out = append(out, '\n')
		}
		return out
	})
}

// AppendJSON appends the same as one line of JSON.
func AppendJSON(out []byte, table *symbols.Table, addr uint64) []byte {
	type frame struct {
		Function string `json:"function,omitempty"`
		Linkage  string `json:"linkage,omitempty"`
		File     string `json:"file,omitempty"`
		Line     int    `json:"line,omitempty"`
		Column   int    `json:"column,omitempty"`
		Inlined  bool   `json:"inlined,omitempty"`
	}
	return describe(out, table, addr, func(out []byte, frames []source.Frame) []byte {
		list := make([]frame, len(frames))
		for i := range frames {
			s := frames[i].Symbol(false)
			list[i] = frame{s.Function, s.Linkage, s.File, s.Line, s.Column, i < len(frames)-1}
		}
		encoded, _ := json.Marshal(list) // it holds only strings and numbers
		return fmt.Appendf(out, "{\"address\":\"%#x\",\"frames\":%s}\n", addr, encoded)
	})
}

// describe formats the frames at addr. It hides Go's wrappers, as the runtime does, unless the
// address has no other frame.
func describe(out []byte, table *symbols.Table, addr uint64, format func([]byte, []source.Frame) []byte) (result []byte) {
	isWrapper := func(f source.Frame) bool { return f.Function.Wrapper }
	if !table.Visit(addr, func(frames []source.Frame) {
		if slices.ContainsFunc(frames, func(f source.Frame) bool { return !isWrapper(f) }) {
			frames = slices.DeleteFunc(frames, isWrapper)
		}
		result = format(out, frames)
	}) {
		return format(out, nil)
	}
	return result
}
