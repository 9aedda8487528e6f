package v8

import (
	"bytes"
	"cmp"
	"sort"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

// A script is a file of JavaScript. Positions in it count UTF-16 units.
type script struct {
	name        string
	firstLine   int
	lineStarts  []int32 // but for the first; nil if the source cannot be read
	isEvaluated bool
	sourceMap   *sourceMap // nil if it has none
}

// A source is a function as it was written.
type source struct {
	name   string
	script *script
	start  int
	nameAt int // only if the script has a source map
}

const noPosition = -1

func (s *source) at(position int) stack.Symbol {
	symbol := stack.Symbol{Function: s.name, File: s.script.name}
	symbol.StartLine, _ = s.script.locate(s.start)
	symbol.Line, symbol.Column = s.script.locate(position)
	if s.script.sourceMap != nil {
		return s.translate(symbol)
	}
	return symbol
}

func (s *script) locate(position int) (line, column int) {
	if position < 0 || s.lineStarts == nil {
		return 0, 0
	}
	line = sort.Search(len(s.lineStarts), func(i int) bool { return int(s.lineStarts[i]) > position })
	column = position
	if line > 0 {
		column -= int(s.lineStarts[line-1])
	}
	return s.firstLine + line + 1, column + 1
}

// A sourceKey tells the functions of an isolate apart: no two scripts of a heap ever have one ID.
type sourceKey struct {
	scriptKey
	literal uint32 // the function's number in its script
}

type scriptKey struct{ addr, id uint64 }

// keyOf takes a SharedFunctionInfo as it is now, and also returns what holds its code.
func (r *reader) keyOf(shared uint64) (key sourceKey, data uint64, ok bool) {
	fields := r.typed(shared, r.literalID+word, r.sharedType)
	key.addr, key.literal, data = vm.WordAt(fields, r.script), uint32(vm.WordAt(fields, r.literalID)), vm.WordAt(fields, functionData)
	key.id = vm.WordAt(r.typed(key.addr, scriptID+word, r.scriptType), scriptID)
	return key, data, key.id != 0
}

// sourceOf takes a SharedFunctionInfo, and returns nil if that is no longer one.
func (r *reader) sourceOf(shared uint64) *source {
	key, _, ok := r.keyOf(shared)
	if !ok {
		return nil
	}
	return r.sourceWith(shared, key)
}

// isListed reports whether a script has this very SharedFunctionInfo under its number. One that is dead can
// stay whole while a new script takes the address of its own, and then has the key of another function.
func (r *reader) isListed(shared uint64, key sourceKey) bool {
	functions := r.field(key.addr, scriptFunctions)
	isInRange := int(key.literal) < smi(r.field(functions, arrayLength))
	return isInRange && r.field(functions, arrayData+word*uint64(key.literal)) == shared|weakBit
}

// sourceWith reads each function once. If its script was dead by then, its name may have been overwritten, but
// no frame will lead to its key again.
func (r *reader) sourceWith(shared uint64, key sourceKey) *source {
	if s := r.sources[key]; s != nil {
		return s
	}
	if !r.isListed(shared, key) {
		return nil
	}
	s := &source{script: r.scriptWith(key.scriptKey), start: noPosition}
	name := r.field(shared, r.scopeInfo)
	if s.script == nil || !r.readNameOrScope(name, s) {
		return nil
	}
	s.nameAt = noPosition
	if s.script.sourceMap != nil && s.name != "" {
		s.nameAt = r.findName(s, r.field(key.addr, scriptSource))
	}
	// Strings that the collector moves meanwhile would be another's.
	if now, _, _ := r.keyOf(shared); now != key || r.field(shared, r.scopeInfo) != name || !r.isListed(shared, key) {
		return nil
	}
	s.name = cmp.Or(s.name, "(anonymous)")
	r.sources[key] = s
	r.heldObjects++
	return s
}

func (r *reader) readNameOrScope(pointer uint64, s *source) bool {
	if scope := r.typed(pointer, scopeRest+word, r.scopeInfoType); scope != nil {
		return r.readScope(pointer, scope, s)
	}
	return r.readName(pointer, s)
}

// readName reports false for a string that is no longer there, which is not the same as no name.
func (r *reader) readName(pointer uint64, s *source) (ok bool) {
	s.name, ok = r.text(pointer)
	return ok || pointer == 0
}

// readScope finds a function's name and start behind the parts of a ScopeInfo that vary in size.
func (r *reader) readScope(pointer uint64, head []byte, s *source) (ok bool) {
	flags, locals := vm.WordAt(head, scopeFlags)>>r.flagsShift, uint64(smi(vm.WordAt(head, scopeLocals)))
	at := scopeRest + word*2*locals
	if locals >= maxInlineLocals {
		at = scopeRest + word*(locals+1)
	}
	if r.startsFirst {
		s.start, at = smi(vm.WordAt(head, scopeRest)), at+2*word
	}
	if flags&hasClassVariable != 0 {
		at += word
	}
	if flags&hasName != 0 {
		if !r.readName(r.field(pointer, at), s) {
			return false
		}
		at += 2 * word
	}
	if flags&hasInferredName != 0 {
		if s.name == "" {
			s.name, _ = r.text(r.field(pointer, at)) // it may be undefined
		}
		at += word
	}
	if start := r.field(pointer, at); !r.startsFirst && flags&hasName != 0 && !isPointer(start) {
		s.start = smi(start)
	}
	return r.typed(pointer, word, r.scopeInfoType) != nil
}

func (r *reader) scriptWith(key scriptKey) *script {
	if s := r.scripts[key]; s != nil {
		return s
	}
	data := r.typed(key.addr, scriptID+word, r.scriptType)
	if vm.WordAt(data, scriptID) != key.id {
		return nil
	}
	text, name := vm.WordAt(data, scriptSource), vm.WordAt(data, scriptName)
	s := &script{firstLine: smi(vm.WordAt(data, scriptFirstLine))}
	s.name, _ = r.text(name) // that of evaluated code is undefined
	s.isEvaluated = s.name == ""
	s.lineStarts = r.lineStarts(text)
	ownURL, mapURL := r.field(key.addr, scriptURL), r.field(key.addr, scriptMapURL)
	chosen, _ := r.text(ownURL)
	s.name = cmp.Or(s.name, chosen)
	s.sourceMap = r.readSourceMap(s, text, mapURL)
	s.name = cmp.Or(chosen, s.name)
	hasMoved := r.field(key.addr, scriptURL) != ownURL || r.field(key.addr, scriptMapURL) != mapURL
	if hasMoved || r.field(key.addr, scriptSource) != text || r.field(key.addr, scriptName) != name {
		return nil
	}
	r.scripts[key] = s
	r.heldBytes += 4 * len(s.lineStarts)
	return s
}

func (r *reader) lineStarts(text uint64) []int32 {
	const longestScript = 256 << 20
	starts, position, afterReturn := []int32{}, int32(0), false
	ok := r.eachPiece(text, 0, longestScript, 0, func(piece []byte, wide bool) {
		if !wide && !afterReturn && bytes.IndexByte(piece, '\r') < 0 {
			for line := range bytes.Lines(piece) {
				position += int32(len(line))
				if line[len(line)-1] == '\n' {
					starts = append(starts, position)
				}
			}
			return
		}
		for _, unit := range vm.AppendUnits(nil, piece, wide) {
			position++
			switch {
			case unit == '\n' && afterReturn:
				starts[len(starts)-1] = position
			case unit == '\n' || unit == '\r' || unit == '\u2028' || unit == '\u2029':
				starts = append(starts, position)
			}
			afterReturn = unit == '\r'
		}
	})
	if !ok || position == longestScript {
		return nil
	}
	return starts
}
