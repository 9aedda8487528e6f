package ruby

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/stack"
)

// locate gives each frame the name, file and line that caller_locations would. A method in C has those of
// the Ruby code that called it.
func (i *interpreter) locate(frames []frame) {
	var file string
	var line int
	var shown *frame // the nearest caller that has a name
	isInInternals := false
	if more := len(frames) - len(i.lastStack); more > 0 {
		i.lastStack = append(i.lastStack, make([]lastFrame, more)...)
	}
	for n := range slices.Backward(frames) {
		f := &frames[n]
		last := &i.lastStack[len(frames)-1-n]
		switch {
		case f.magic() == cMethodMagic:
			f.location = i.locateInC(f, last, i.nameOfMethod(last, f.entry.id), file, line)
		case !f.runsCode():
			continue
		case f.code == nil:
			f.location = i.names.Locate(i.functionOf(naming{}), 0, stack.KindInterpreted)
			file, line = "", 0
		case f.code.isShownAsC || i.isInternal(f):
			f.location = i.locateInC(f, last, f.code.label, file, line)
		default:
			label := i.labelOf(f)
			firstLine := int(int32(f.code.firstLine))
			if i.mergesRescues && f.magic() == rescueMagic && shown != nil && shown.code != nil {
				shown.location = stack.Location{}
				label = withoutClauses(label)
				firstLine = int(int32(outermostOfClause(frames[n:]).firstLine))
			}
			file, line = f.code.file, 0
			if !f.hasStalePC {
				line = i.lineOf(last, f)
			}
			// After a jump, the instruction before the pc is one that was skipped.
			if f.isBetweenInstructions && f.code.holds(f.pc+word) && i.lineAt(f.code, f.pc+word) != line {
				line = 0
			}
			id := i.functionLike(last, naming{owner: f.owner, label: label, file: file, firstLine: firstLine})
			f.location = i.names.Locate(id, line, stack.KindInterpreted)
		}
		// What one of Ruby's own methods calls is its own affair, up to the next code of the program's.
		isInInternals = isInInternals && f.location.Kind == stack.KindVMNative
		if isInInternals {
			f.location.Kind = stack.KindTrampoline
		}
		isInInternals = isInInternals || i.isInternal(f)
		shown = f
	}
}

// labelOf names what eval has compiled after the method that it runs in. Before 3.4 it has that label already.
func (i *interpreter) labelOf(f *frame) string {
	if !strings.HasSuffix(f.code.label, "<compiled>") || f.entry.id == 0 {
		return f.code.label
	}
	switch method := i.symbolName(f.entry.id); {
	case method == "":
		return ""
	case f.blocks == 0:
		return method
	case f.blocks == 1:
		return "block in " + method
	default:
		return fmt.Sprintf("block (%d levels) in %s", f.blocks, method)
	}
}

func (i *interpreter) locateInC(f *frame, last *lastFrame, label, file string, line int) stack.Location {
	return i.names.Locate(i.functionLike(last, naming{owner: f.owner, label: label, file: file}), line, stack.KindVMNative)
}

func (l *layout) isInternal(f *frame) bool {
	return l.hidesInternals && f.runsCode() && f.code != nil && strings.HasPrefix(f.code.file, "<internal:")
}

// withoutClauses turns "rescue in ensure in size" into "size".
func withoutClauses(label string) string {
	for strings.HasPrefix(label, "rescue in ") || strings.HasPrefix(label, "ensure in ") {
		_, label, _ = strings.Cut(label, " in ")
	}
	return label
}

// outermostOfClause takes the frames from that of a rescue or ensure clause on, and returns the code that it is part of.
func outermostOfClause(frames []frame) *code {
	for len(frames) > 1 && frames[0].magic() == rescueMagic && frames[1].code != nil {
		frames = frames[1:]
	}
	return frames[0].code
}
