package profile

import (
	"github.com/truestack-dev/truestack/stack"
)

// A Builder interns traces into a Profile and sums their samples. Its memory grows only with what
// is distinct.
type Builder struct {
	// KeepTimes makes AddAt fill the timeline, which grows with every sample.
	KeepTimes bool

	profile   *Profile
	locations map[locationKey]int32
	nodes     map[Node]NodeID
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
		nodes:     map[Node]NodeID{},
		threads:   map[Thread]int32{},
		samples:   map[sampleKey]int32{},
	}
}

// Intern returns the same ID for equal traces. It does not keep the trace.
func (b *Builder) Intern(trace *stack.Trace) StackID {
	node := NoNode
	for depth := range trace.Locations {
		location := &trace.Locations[len(trace.Locations)-1-depth]
		key := keyOf(location)
		if depth >= len(b.lastPath) || b.lastPath[depth].key != key {
			b.lastPath = append(b.lastPath[:depth], pathStep{key, b.Node(node, b.location(key, location))})
		}
		node = b.lastPath[depth].node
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
		b.locations[key] = index
		b.profile.Locations = append(b.profile.Locations, Location{Location: shared})
	}
	return index
}

// Node returns the same ID for equal nodes. It serves readers that make their own locations.
func (b *Builder) Node(caller NodeID, location int32) NodeID {
	node := Node{Caller: caller, Location: location}
	id, ok := b.nodes[node]
	if !ok {
		id = NodeID(len(b.profile.Nodes))
		b.nodes[node] = id
		b.profile.Nodes = append(b.profile.Nodes, node)
	}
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
