package v8

import (
	"encoding/binary"
	"testing"
)

func TestDeadFunctionLendsNoNameToANewScriptAtItsScriptsAddress(t *testing.T) {
	const (
		sharedType, scriptType, listType = firstNonString + 1, firstNonString + 2, firstNonString + 3
		nameAt, scriptAt, literalAt      = 2 * word, 3 * word, 4 * word
	)
	var m image
	script := m.object(scriptType, make([]byte, scriptMapURL))
	function := func(name string) uint64 { return m.object(sharedType, words(0, m.latin1(name), script, 1)) }
	dead, live := function("apple"), function("berry")
	list := m.object(listType, words(2<<32, 0, live|weakBit))
	binary.LittleEndian.PutUint64(m.data[script-pointerTag+scriptID:], 7<<32)
	binary.LittleEndian.PutUint64(m.data[script-pointerTag+scriptFunctions:], list)

	r := m.reader()
	r.build = &build{version: &version{scopeInfo: nameAt, script: scriptAt, literalID: literalAt}, sharedType: sharedType, scriptType: scriptType}
	r.isolate = newIsolate(0)
	if s := r.sourceOf(dead); s != nil {
		t.Errorf("the dead function is read as %q", s.name)
	}
	if s := r.sourceOf(live); s == nil || s.name != "berry" {
		t.Errorf("the live function is %+v", s)
	}
}
