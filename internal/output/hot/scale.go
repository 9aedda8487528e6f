// Package hot writes the tables that say where the weight of a profile is.
package hot

import (
	"cmp"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A Function is a function with the weight of the stacks that end in it, and of those that hold it.
type Function struct {
	identity
	Self, Total int64
	lastStack   int // a recursive function counts once in a stack's total
}

type identity struct{ Name, Module string }

// A Scale weighs functions.
type Scale struct {
	Total      int64
	identities *logical.Table[identity]
	functions  []Function
	stacks     int
}

// NewScale returns a scale with nothing on it.
func NewScale(stacks *logical.Stacks) *Scale {
	return &Scale{identities: logical.NewTable(stacks, func(f *logical.Function) identity { return identity{f.Name, logical.ModuleName(f.Module)} })}
}

// weigh puts a whole profile on a scale. With byName, modules do not tell functions apart.
func weigh(p *profile.Profile, filter stack.Filter, byName bool) *Scale {
	stacks := logical.New(p, filter)
	s := NewScale(stacks)
	if byName {
		s.identities = logical.NewTable(stacks, func(f *logical.Function) identity { return identity{Name: f.Name} })
	}
	for i := range p.Samples {
		calls, _ := stacks.Stack(p.Samples[i].Stack)
		s.Add(calls, logical.Weight(p, &p.Samples[i]))
	}
	return s
}

// Add puts one stack on the scale.
func (s *Scale) Add(calls []logical.Call, weight int64) {
	s.Total += weight
	s.stacks++
	for i, call := range calls {
		index := s.identities.Of(call.Frame)
		if int(index) == len(s.functions) {
			s.functions = append(s.functions, Function{identity: s.identities.Values[index]})
		}
		f := &s.functions[index]
		if f.lastStack != s.stacks {
			f.lastStack = s.stacks
			f.Total += weight
		}
		if i == len(calls)-1 {
			f.Self += weight
		}
	}
}

// Hottest returns up to n of the functions that have weight of their own, the heaviest first. With
// an n of 0 it returns every function. It uses the scale up.
func (s *Scale) Hottest(n int) []Function {
	hot := slices.DeleteFunc(s.functions, func(f Function) bool { return f.Self == 0 && n > 0 })
	slices.SortFunc(hot, func(a, b Function) int {
		if a.Self != b.Self {
			return cmp.Compare(b.Self, a.Self)
		}
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Module, b.Module))
	})
	return first(hot, n)
}

func first[T any](all []T, n int) []T {
	if n == 0 {
		return all
	}
	return all[:min(n, len(all))]
}
