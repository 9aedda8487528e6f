package profile

import (
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/stack"
)

// A TailCallFinder returns the frames that have left the stack between a callee and its caller, innermost
// first. It also reports whether some between those and the caller are lost.
type TailCallFinder func(callee, caller *stack.Location) (frames []stack.Location, lost bool)

// RecoverTailCalls asks once about each distinct pair. It must come before Symbolize, and after the
// last use of a Builder.
func (p *Profile) RecoverTailCalls(find TailCallFinder) {
	r := recovery{Profile: p, find: find, chains: map[[2]int32]tailChain{}, added: map[stack.Location]int32{}}
	old := p.Nodes
	p.Nodes = make([]Node, 0, len(old)+len(old)/16)
	r.marked = map[NodeID]NodeID{}
	moved := make([]NodeID, len(old))
	for i, node := range old {
		if node.Caller != NoNode {
			chain := r.chainBetween(node.Location, r.machineCaller(old, node))
			node.Caller = r.extend(moved[node.Caller], chain)
		}
		moved[i] = r.addNode(node)
	}
	for i := range p.Samples {
		if leaf := &p.Samples[i].Stack.Leaf; *leaf != NoNode {
			*leaf = moved[*leaf]
		}
	}
}

type recovery struct {
	*Profile
	find   TailCallFinder
	chains map[[2]int32]tailChain // by callee and caller
	added  map[stack.Location]int32
	marked map[NodeID]NodeID // the twin of a node that says that tail calls are lost
}

type tailChain struct {
	locations []int32 // outermost first
	lost      bool
}

// machineCaller passes over the frames that an interpreter's loop stands for.
func (r *recovery) machineCaller(nodes []Node, callee Node) int32 {
	caller := nodes[callee.Caller]
	if marks.IsHosted(&r.Locations[callee.Location].Location) {
		return caller.Location
	}
	for marks.IsHosted(&r.Locations[caller.Location].Location) && caller.Caller != NoNode {
		caller = nodes[caller.Caller]
	}
	return caller.Location
}

func (r *recovery) chainBetween(callee, caller int32) tailChain {
	pair := [2]int32{callee, caller}
	chain, isKnown := r.chains[pair]
	if isKnown {
		return chain
	}
	inner, outer := r.Locations[callee].Location, r.Locations[caller].Location
	frames, lost := r.find(&inner, &outer)
	chain.lost = lost
	for i := range frames {
		frame := frames[len(frames)-1-i]
		neighbour := callee
		if frame.Module != inner.Module {
			neighbour = caller
		}
		chain.locations = append(chain.locations, r.locationBeside(frame, neighbour))
	}
	r.chains[pair] = chain
	return chain
}

// locationBeside takes a location that was in the same stack, and so tells where the module was loaded.
func (r *recovery) locationBeside(l stack.Location, neighbour int32) int32 {
	index, isKnown := r.added[l]
	if !isKnown {
		index = int32(len(r.Locations))
		r.added[l] = index
		r.Locations = append(r.Locations, Location{Location: l})
	}
	if r.biases != nil && r.Locations[neighbour].Module == l.Module {
		if r.loadedWith == nil {
			r.loadedWith = map[int32][]int32{}
		}
		r.loadedWith[index] = append(r.loadedWith[index], neighbour)
	}
	return index
}

// extend returns the node that the callee is to stand under.
func (r *recovery) extend(caller NodeID, chain tailChain) NodeID {
	if chain.lost {
		caller = r.mark(caller)
	}
	for _, location := range chain.locations {
		caller = r.addNode(Node{Caller: caller, Location: location})
	}
	return caller
}

func (r *recovery) mark(id NodeID) NodeID {
	twin, isKnown := r.marked[id]
	if !isKnown {
		node := r.Nodes[id]
		l := r.Locations[node.Location].Location
		l.LostTailCalls = true
		node.Location = r.locationBeside(l, node.Location)
		twin = r.addNode(node)
		r.marked[id] = twin
	}
	return twin
}

func (r *recovery) addNode(node Node) NodeID {
	r.Nodes = append(r.Nodes, node)
	return NodeID(len(r.Nodes) - 1)
}
