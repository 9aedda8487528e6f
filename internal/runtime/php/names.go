package php

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// names numbers functions by their text, and allocates nothing for one that it has seen.
type names struct {
	*vm.Names
	ids    map[string]vm.FunctionID
	key    []byte
	weight int // about the bytes that all this has taken
}

func newNames() *names {
	return &names{Names: vm.NewNames("[php]", "PHP"), ids: map[string]vm.FunctionID{}}
}

// forgetIfLarge starts another module of names, so that the last can be freed once no profile refers to it.
func (i *interpreter) forgetIfLarge() {
	const mostWeight = 32 << 20
	if i.weight > mostWeight {
		i.names = newNames()
	}
}

func (n *names) idOf(f *function) vm.FunctionID {
	const overhead = 200
	n.key = n.key[:0]
	if len(f.class) > 0 {
		n.key = append(n.key, f.class...)
		n.key = append(n.key, "::"...)
	}
	n.key = append(n.key, f.name...)
	nameSize := len(n.key)
	n.key = append(n.key, 0) // no name holds one
	n.key = append(n.key, f.file...)
	n.key = binary.LittleEndian.AppendUint32(n.key, f.firstLine)
	id, isKnown := n.ids[string(n.key)]
	if !isKnown {
		id = n.Add(vm.Function{Name: string(n.key[:nameSize]), File: string(f.file), StartLine: int(f.firstLine)})
		n.ids[string(n.key)] = id
		n.weight += overhead + 2*len(n.key)
	}
	return id
}
