package profile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/stack"
)

// A Key is the part of a sample that samples are summed by. The names are DTrace's, but for the last two.
type Key uint8

// The keys. Of those of a stack, the ones with no letter in front are the kernel's, but for KeyStack, which is everything.
const (
	KeyStack Key = iota
	KeyUStack
	KeyKStack
	KeyCaller
	KeyUCaller
	KeyStackDepth
	KeyUStackDepth
	KeyProcess
	KeyThread
)

var keyNames = []string{"stack", "ustack", "kstack", "caller", "ucaller", "stackdepth", "ustackdepth", "process", "thread"}

// MarshalText returns the key's name.
func (k Key) MarshalText() ([]byte, error) { return []byte(keyNames[k]), nil }

// UnmarshalText reads a key's name, in any letter case.
func (k *Key) UnmarshalText(text []byte) error {
	i := slices.Index(keyNames, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("use one of %s", strings.Join(keyNames, ", "))
	}
	*k = Key(i)
	return nil
}

// IsScalar reports whether the key is one value, which stands as the only frame of its stack.
func (k Key) IsScalar() bool { return k >= KeyCaller }

// IsOwner reports whether the key says whose a sample is.
func (k Key) IsOwner() bool { return k == KeyProcess || k == KeyThread }

// By returns the profile summed by a key, and the filter that is still to be applied to that.
func (p *Profile) By(key Key, filter stack.Filter) (*Profile, stack.Filter) {
	if key.IsOwner() {
		return p.byOwner(key, filter, p.Base == nil), stack.Filter{View: stack.ViewRaw}
	}
	if p.Base != nil && key != KeyStack {
		compared := *p
		compared.Base, _ = p.Base.By(key, filter)
		p = &compared
	}
	switch key {
	case KeyStack:
		return p, filter
	case KeyUStack, KeyUCaller, KeyUStackDepth:
		p = p.rekey(key, slices.Clip(p.Locations), p.userSide)
	default:
		p = p.rekey(key, slices.Clip(p.Locations), p.kernelSide)
	}
	if !key.IsScalar() {
		return p, filter
	}
	var s stack.Stack
	whole := p
	return p.rekey(key, nil, func(r *rekeying, sample *Sample) StackID {
		s = whole.Stack(sample.Stack, filter, s.Frames)
		switch {
		case key == KeyStackDepth || key == KeyUStackDepth:
			depth := stack.Frame{Symbol: stack.Symbol{Function: strconv.Itoa(s.Depth())}}
			return r.chain([]int32{r.locationOf(depth)}, s.End)
		case s.Depth() < 2:
			return StackID{Leaf: NoNode, End: s.End}
		default:
			return r.chain([]int32{r.locationOf(s.Frames[1])}, stack.EndComplete)
		}
	}), stack.Filter{View: stack.ViewRaw}
}

// byOwner leaves each stack its end. IDs differ from one run to the next, so a comparison goes without them.
func (p *Profile) byOwner(key Key, filter stack.Filter, withIDs bool) *Profile {
	filter.MaxDepth = 0
	var s stack.Stack
	q := p.rekey(key, nil, func(r *rekeying, sample *Sample) StackID {
		thread := p.Threads[sample.Thread]
		if !withIDs {
			thread.PID = 0
			thread.TID = 0
		}
		name := thread.Label()
		if key == KeyProcess {
			name = thread.ProcessLabel()
		}
		s = p.Stack(sample.Stack, filter, s.Frames)
		return r.chain([]int32{r.locationOf(stack.Frame{Symbol: stack.Symbol{Function: name}})}, s.End)
	})
	if p.Base != nil {
		q.Base = p.Base.byOwner(key, filter, withIDs)
	}
	return q
}

// A rekeying is a profile that is being made from the stacks of another.
type rekeying struct {
	*Builder
	frames  map[stack.Frame]int32
	scratch []int32
}

func (p *Profile) rekey(key Key, locations []Location, convert func(*rekeying, *Sample) StackID) *Profile {
	q := *p
	q.Key = key
	q.Locations = locations
	q.Nodes = nil
	q.Samples = nil
	q.Timeline = slices.Clone(p.Timeline)
	if key.IsScalar() {
		q.biases = nil // they go by location
		q.loadedWith = nil
	}
	r := &rekeying{Builder: NewBuilder(&q), frames: map[stack.Frame]int32{}}
	moved := make([]int32, len(p.Samples))
	for i, sample := range p.Samples {
		sample.Stack = convert(r, &sample)
		moved[i] = r.add(sample)
	}
	for i := range q.Timeline {
		q.Timeline[i].Sample = moved[q.Timeline[i].Sample]
	}
	return &q
}

func (r *rekeying) locationOf(frame stack.Frame) int32 {
	marks.SetGuessed(&frame.Location, frame.Guessed)
	frame.Suspended = false // the view has been applied
	index, ok := r.frames[frame]
	if !ok {
		index = int32(len(r.profile.Locations))
		r.frames[frame] = index
		r.profile.Locations = append(r.profile.Locations, Location{Location: frame.Location, Symbols: []stack.Symbol{frame.Symbol}})
	}
	return index
}

// split returns a stack's locations, innermost first, and how many of them are the kernel's.
func (p *Profile) split(r *rekeying, id StackID) (locations []int32, kernel int) {
	r.scratch = r.scratch[:0]
	for node := p.Waiter(id.Leaf); node != NoNode; node = p.Nodes[node].Caller {
		location := p.Nodes[node].Location
		if kernel == len(r.scratch) && p.Locations[location].Kind == stack.KindKernel {
			kernel++
		}
		r.scratch = append(r.scratch, location)
	}
	return r.scratch, kernel
}

func (r *rekeying) chain(locations []int32, end stack.End) StackID {
	return StackID{Leaf: r.Path(locations), End: end}
}

func (p *Profile) kernelSide(r *rekeying, sample *Sample) StackID {
	id := sample.Stack
	locations, kernel := p.split(r, id)
	end := stack.EndComplete
	if kernel == len(locations) && id.End != stack.EndMemoryMissing && id.End != stack.EndNoRule {
		end = id.End // those two are about the user side
	} else if 0 < kernel && kernel < len(locations) && marks.FollowsCutKernel(&p.Locations[locations[kernel]].Location) {
		end = stack.EndDepthLimit
	}
	return r.chain(locations[:kernel], end)
}

func (p *Profile) userSide(r *rekeying, sample *Sample) StackID {
	locations, kernel := p.split(r, sample.Stack)
	user := locations[kernel:]
	if kernel > 0 && len(user) > 0 && marks.FollowsCutKernel(&p.Locations[user[0]].Location) {
		unmarked := p.Locations[user[0]]
		unmarked.Via = stack.ViaRegisters
		user[0] = int32(len(r.profile.Locations))
		r.profile.Locations = append(r.profile.Locations, unmarked)
	}
	return r.chain(user, sample.Stack.End)
}
