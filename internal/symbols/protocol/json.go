package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// A jsonWriter writes LLVM's JSON style, which has its keys in alphabetical order.
type jsonWriter struct{ *config }

type jsonReply struct {
	Address    string      `json:",omitempty"`
	Data       *jsonData   `json:",omitempty"`
	Error      *jsonError  `json:",omitempty"`
	Frame      []jsonLocal `json:",omitzero"`
	ModuleName string
	Symbol     []jsonSymbol `json:",omitempty"`
}

type jsonError struct{ Message string }

type jsonData struct{ Name, Size, Start string }

type jsonLocal struct {
	DeclFile                            string
	DeclLine                            uint32
	FrameOffset                         *int64 `json:",omitempty"`
	FunctionName, Name, Size, TagOffset string
}

type jsonSymbol struct {
	Column, Discriminator       uint32
	FileName, FunctionName      string
	Line                        uint32
	Source                      string `json:",omitempty"`
	StartAddress, StartFileName string
	StartLine                   uint32
}

func (w jsonWriter) append(out []byte, r *request, reply jsonReply) []byte {
	if r.err != nil {
		reply = jsonReply{Error: &jsonError{r.err.Error()}}
	}
	reply.ModuleName = r.module
	if r.hasAddress {
		reply.Address = fmt.Sprintf("%#x", r.addr)
	}
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(reply) // it holds only strings and numbers
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

// finishJSON ends the value that begins at start.
func (c *config) finishJSON(out []byte, start int) []byte {
	if c.pretty {
		var indented bytes.Buffer
		_ = json.Indent(&indented, out[start:], "", "  ")
		out = append(out[:start], indented.Bytes()...)
	}
	return append(out, '\n')
}

func (w jsonWriter) code(out []byte, r request, frames []source.Frame) []byte {
	list := make([]jsonSymbol, len(frames))
	for i, f := range frames {
		list[i] = jsonSymbol{
			Column: f.Column, Discriminator: f.Discriminator, FileName: w.fileName(f.File), FunctionName: w.functionName(f.Function),
			Line: f.Line, StartFileName: w.fileName(f.Function.StartFile()), StartLine: f.Function.StartLine,
		}
		if f.Start != 0 {
			list[i].StartAddress = fmt.Sprintf("%#x", f.Start)
		}
		if w.contextLines > 0 {
			list[i].Source = sourceContext(f.Position, w.contextLines)
		}
	}
	return w.append(out, &r, jsonReply{Symbol: list})
}

func (w jsonWriter) data(out []byte, r request, g symbols.Global) []byte {
	return w.append(out, &r, jsonReply{Data: &jsonData{g.Linkage, fmt.Sprintf("%#x", g.Size), fmt.Sprintf("%#x", g.Start)}})
}

func (w jsonWriter) frame(out []byte, r request, locals []dwarf.Local) []byte {
	list := make([]jsonLocal, len(locals))
	for i, l := range locals {
		list[i] = jsonLocal{
			DeclFile: w.fileName(l.Declared.File), DeclLine: l.Declared.Line, FrameOffset: l.FrameOffset, FunctionName: l.Function,
			Name: l.Name, Size: optional("%#x", l.Size), TagOffset: optional("%#x", l.TagOffset),
		}
	}
	return w.append(out, &r, jsonReply{Frame: list})
}
