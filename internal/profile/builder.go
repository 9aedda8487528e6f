package profile

import (
	"unsafe"

	"github.com/truestack-dev/truestack/stack"
)

// A Builder interns traces into a Profile and sums their samples. Its memory grows only with what
// is distinct.
type Builder struct {
	// KeepTimes makes AddAt fill the timeline, which grows with every sample.
	KeepTimes bool

	profile   *Profile
	locations map[locationKey]int32
	keys      []locationKey // by location
	nodes     nodeTable
	threads   map[Thread]int32
	samples   map[sampleKey]int32

	// The last trace, root first. The next one mostly shares its callers, and comparing is
	// cheaper than hashing.
	lastPath []pathStep
}

// locationKey has no padding, so that a map hashes it in one pass.
type locationKey struct {
	module      *stack.Module
	addr, token uint64
	traits      uint64
}

type pathStep struct {
	key  locationKey
	hash uint64 // of the path so far
	node NodeID
}

type sampleKey struct {
	thread int32
	leaf   NodeID
	end    int32
}

// NewBuilder returns a builder that fills p, which must have no samples yet.
func NewBuilder(p *Profile) *Builder {
	return &Builder{
		profile:   p,
		locations: map[locationKey]int32{},
		threads:   map[Thread]int32{},
		samples:   map[sampleKey]int32{},
	}
}

// Intern returns the same ID for equal traces. It does not keep the trace.
func (b *Builder) Intern(trace *stack.Trace) StackID {
	node, hash := NoNode, uint64(0)
	for depth := range trace.Locations {
		location := &trace.Locations[len(trace.Locations)-1-depth]
		key := keyOf(location)
		if depth < len(b.lastPath) && b.lastPath[depth].key == key {
			node, hash = b.lastPath[depth].node, b.lastPath[depth].hash
			continue
		}
		// The hash does not depend on what the table holds, so no lookup waits for the one before it.
		hash = mix(mix(mix(hash, key.addr), key.token^key.traits<<40), uint64(uintptr(unsafe.Pointer(key.module))))
		caller, nodes := node, b.profile.Nodes
		node = b.nodes.find(hash, func(id NodeID) bool { return nodes[id].Caller == caller && b.keys[nodes[id].Location] == key })
		if node == NoNode {
			node = b.addNode(hash, Node{Caller: caller, Location: b.location(key, location)})
		}
		b.lastPath = append(b.lastPath[:depth], pathStep{key, hash, node})
	}
	return StackID{Leaf: node, End: trace.End}
}

func keyOf(l *stack.Location) locationKey {
	pc := l.ModulePC()
	key := locationKey{module: l.Module, addr: pc.Addr(), token: l.Token, traits: uint64(l.Kind)<<16 | uint64(l.Via)<<8}
	if pc.IsReturn() {
		key.traits++
	}
	return key
}

func (b *Builder) location(key locationKey, l *stack.Location) int32 {
	index, ok := b.locations[key]
	if !ok {
		shared := *l
		shared.PC, shared.Bias = l.ModulePC(), 0
		index = int32(len(b.profile.Locations))
		b.locations[key], b.keys = index, append(b.keys, key)
		b.profile.Locations = append(b.profile.Locations, Location{Location: shared})
	}
	return index
}

// Node returns the same ID for equal nodes. It serves readers that make their own locations, and so
// never call Intern.
func (b *Builder) Node(caller NodeID, location int32) NodeID {
	node, hash := Node{Caller: caller, Location: location}, mix(uint64(caller)<<32, uint64(location))
	if id := b.nodes.find(hash, func(id NodeID) bool { return b.profile.Nodes[id] == node }); id != NoNode {
		return id
	}
	return b.addNode(hash, node)
}

func (b *Builder) addNode(hash uint64, node Node) NodeID {
	id := NodeID(len(b.profile.Nodes))
	b.nodes.add(hash, id)
	b.profile.Nodes = append(b.profile.Nodes, node)
	return id
}

// Thread returns the same index for equal threads.
func (b *Builder) Thread(thread Thread) int32 {
	index, ok := b.threads[thread]
	if !ok {
		index = int32(len(b.profile.Threads))
		b.threads[thread] = index
		b.profile.Threads = append(b.profile.Threads, thread)
	}
	return index
}

// Add adds a sample to the sum for its thread and stack.
func (b *Builder) Add(s Sample) { b.add(s) }

// AddAt adds one sample that was taken at the given time.
func (b *Builder) AddAt(time uint64, s Sample) {
	if index := b.add(s); b.KeepTimes {
		b.profile.Timeline = append(b.profile.Timeline, Tick{Time: time, Value: s.Value, Sample: index})
	}
}

func (b *Builder) add(s Sample) int32 {
	key := sampleKey{thread: s.Thread, leaf: s.Stack.Leaf, end: int32(s.Stack.End)}
	if index, ok := b.samples[key]; ok {
		b.profile.Samples[index].Count += s.Count
		b.profile.Samples[index].Value += s.Value
		return index
	}
	index := int32(len(b.profile.Samples))
	b.samples[key] = index
	b.profile.Samples = append(b.profile.Samples, s)
	return index
}
