// Package hot writes the tables that say where the weight of a profile is.
package hot

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A Function is a function with the weight of the stacks that end in it, and of those that hold it.
type Function struct {
	identity
	Self, Total int64
}

type identity struct{ Name, Module string }

// identify adds the end of a managed function's path, since all of a language's share one module.
func identify(f *logical.Function) identity {
	id := identity{Name: f.Name, Module: logical.ModuleName(f.Module)}
	if marks.IsManaged(f.Kind) && f.File != "" {
		folder, file := path.Split(f.File)
		id.Module += " " + path.Join(strings.Trim(path.Base(folder), "/"), file)
	}
	return id
}

// A Scale weighs functions.
type Scale struct {
	Total      int64
	identities *logical.Table[identity]
	loads      []logical.Load // by the function's number
	stacks     int
}

// NewScale returns a scale with nothing on it.
func NewScale(stacks *logical.Stacks) *Scale {
	return &Scale{identities: logical.NewTable(stacks, identify), loads: make([]logical.Load, 0, stacks.FunctionCount())}
}

// weigh puts a whole profile on a scale. With byName, modules do not tell functions apart.
func weigh(p *profile.Profile, filter stack.Filter, byName bool) *Scale {
	stacks := logical.New(p, filter)
	s := NewScale(stacks)
	if byName {
		s.identities = logical.NewTable(stacks, func(f *logical.Function) identity { return identity{Name: f.Name} })
	}
	for i := range p.Samples {
		calls, _ := stacks.Stack(p.OwnStack(&p.Samples[i]))
		s.Add(calls, p.Weight(&p.Samples[i]))
	}
	return s
}

// Add puts one stack on the scale.
func (s *Scale) Add(calls []logical.Call, weight int64) {
	s.Total += weight
	s.stacks++
	for i, call := range calls {
		index := s.identities.Of(call.Frame)
		if int(index) == len(s.loads) {
			s.loads = append(s.loads, logical.Load{})
		}
		s.loads[index].Add(s.stacks, weight, i == len(calls)-1)
	}
}

func (s *Scale) function(number int32) Function {
	return Function{s.identities.Value(number), s.loads[number].Self, s.loads[number].Total}
}

// Hottest returns up to n of the functions that have weight of their own, the heaviest first. With
// an n of 0 it returns every function.
func (s *Scale) Hottest(n int) (hot []Function) {
	if n == 0 {
		hot = make([]Function, 0, len(s.loads))
	}
	trim := func() {
		slices.SortFunc(hot, func(a, b Function) int {
			if order := cmp.Or(cmp.Compare(b.Self, a.Self), cmp.Compare(b.Total, a.Total)); order != 0 {
				return order
			}
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Module, b.Module))
		})
		hot = first(hot, n)
	}
	least := int64(math.MinInt64) // to be among the hottest so far
	for number, l := range s.loads {
		if n > 0 && (l.Self == 0 || l.Self < least) {
			continue
		}
		hot = append(hot, s.function(int32(number)))
		if n > 0 && len(hot)/2 > n {
			trim()
			least = hot[n-1].Self
		}
	}
	trim()
	return hot
}

func first[T any](all []T, n int) []T {
	if n == 0 {
		return all
	}
	return all[:min(n, len(all))]
}
