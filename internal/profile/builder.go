package profile

import (
	"unsafe"

	"github.com/truestack-dev/truestack/internal/profile/hashindex"
	"github.com/truestack-dev/truestack/stack"
)

// A Builder interns traces into a Profile and sums their samples. Unless it keeps all times, its
// memory grows only with what is distinct.
type Builder struct {
	Timing Timing // of the timeline that AddAt fills

	profile   *Profile
	locations hashindex.Index
	keys      []locationKey // by location
	nodes     hashindex.Index
	threads   map[Thread]int32
	samples   hashindex.Index
	coarsened int                    // how many ticks were left by the latest coarsening
	woken     map[[2]StackID]StackID // by waiter and waker

	// The last trace, root first. The next one mostly shares its callers, and comparing is
	// cheaper than hashing.
	lastPath  []pathStep
	lastNodes []NodeID // the same for Path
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

// NewBuilder returns a builder that fills p, which must have no nodes or samples yet, and for Intern no locations.
func NewBuilder(p *Profile) *Builder {
	return &Builder{
		profile: p,
		threads: map[Thread]int32{},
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
		hash = hashindex.Mix(hashindex.Mix(hash, key.addr), key.token^key.traits<<40)
		hash = hashindex.Mix(hash, uint64(uintptr(unsafe.Pointer(key.module))))
		caller := node
		nodes := b.profile.Nodes
		isWanted := func(id int32) bool { return nodes[id].Caller == caller && b.keys[nodes[id].Location] == key }
		// The new frames of a stack are numbered in a row, so a callee is often the very next node.
		id := int32(caller) + 1
		found := int(id) < len(nodes) && isWanted(id)
		if !found {
			id, found = b.nodes.Find(hash, isWanted)
		}
		node = NodeID(id)
		if !found {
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
	if l.Suspended || l.AsyncEnd != 0 {
		key.traits |= asyncTraits(l)
	}
	return key
}

func asyncTraits(l *stack.Location) uint64 {
	traits := uint64(l.AsyncEnd) << 3
	if l.Suspended {
		traits |= 2
	}
	if l.Async {
		traits |= 4
	}
	return traits
}

func (b *Builder) location(key locationKey, l *stack.Location) int32 {
	hash := hashindex.Of(key)
	index, found := b.locations.Find(hash, func(i int32) bool { return b.keys[i] == key })
	if !found {
		shared := *l
		shared.PC, shared.Bias = l.ModulePC(), 0
		index = b.locations.Add(hash)
		b.keys = append(b.keys, key)
		b.profile.Locations = append(b.profile.Locations, Location{Location: shared})
	}
	return index
}

// Path returns the same ID for equal lists of locations, which are innermost first. It serves readers
// that make their own locations, and so never call Intern.
func (b *Builder) Path(locations []int32) NodeID {
	node, hash := NoNode, uint64(0)
	for depth := range locations {
		location := locations[len(locations)-1-depth]
		hash = hashindex.Mix(hash, uint64(location))
		if depth >= len(b.lastNodes) || b.profile.Nodes[b.lastNodes[depth]].Location != location {
			b.lastNodes = append(b.lastNodes[:depth], b.node(hash, Node{Caller: node, Location: location}))
		}
		node = b.lastNodes[depth]
	}
	return node
}

func (b *Builder) node(hash uint64, node Node) NodeID {
	if id, found := b.nodes.Find(hash, func(id int32) bool { return b.profile.Nodes[id] == node }); found {
		return NodeID(id)
	}
	return b.addNode(hash, node)
}

func (b *Builder) addNode(hash uint64, node Node) NodeID {
	b.profile.Nodes = append(b.profile.Nodes, node)
	return NodeID(b.nodes.Add(hash))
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

// SetLaunch completes a thread that has been listed.
func (b *Builder) SetLaunch(index int32, launch Launch) {
	thread := &b.profile.Threads[index]
	delete(b.threads, *thread)
	thread.Launch = launch
	b.threads[*thread] = index
}

// Add adds a sample to the sum for its thread and stack.
func (b *Builder) Add(s Sample) { b.add(s) }

// AddAt adds a sample that was taken at the given time. Its count must fit in 31 bits.
func (b *Builder) AddAt(time uint64, s Sample) {
	index := b.add(s)
	b.addTick(Tick{Time: time, Value: s.Value, Sample: index, Count: int32(s.Count)})
}

func (b *Builder) addTick(tick Tick) {
	if b.Timing == Untimed {
		return
	}
	p := b.profile
	p.Timeline = append(p.Timeline, tick)
	if b.Timing == BoundedTimes && len(p.Timeline) > max(MaxTicks+len(p.Samples), b.coarsened+MaxTicks/2) {
		p.coarsen()
		b.coarsened = len(p.Timeline)
	}
}

func (b *Builder) add(s Sample) int32 {
	samples := b.profile.Samples
	hash := hashindex.Mix(hashindex.Mix(uint64(s.Thread)<<32, uint64(s.Stack.End)), uint64(s.Stack.Leaf))
	if !s.Labels.IsEmpty() {
		hash = hashindex.Mix(hash, hashindex.Of(s.Labels))
	}
	isWanted := func(i int32) bool {
		return samples[i].Thread == s.Thread && samples[i].Stack == s.Stack && samples[i].Labels == s.Labels
	}
	if index, found := b.samples.Find(hash, isWanted); found {
		samples[index].Count += s.Count
		samples[index].Value += s.Value
		samples[index].Allocated += s.Allocated
		return index
	}
	b.profile.Samples = append(b.profile.Samples, s)
	return b.samples.Add(hash)
}
