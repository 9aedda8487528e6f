package summary

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/wait"
	"github.com/truestack-dev/truestack/stack"
)

// role is what a function says of who is to blame for a stack.
type role struct {
	name                                                        string
	isOwn, isPlumbing, isKernel, asksForWork, takesLock, isMark bool
}

func roleOf(f logical.Function) *role {
	code := wait.Code{Name: f.Name, File: f.File, Module: f.Module, Kind: f.Kind}
	return &role{
		name: f.Name, isOwn: code.IsOwn(), isPlumbing: code.IsPlumbing(), isKernel: f.Kind == stack.KindKernel,
		asksForWork: code.AsksForWork(), takesLock: code.TakesLock(), isMark: f.Name == marks.WokenBy,
	}
}

func innermost(roles []role, holds func(role) bool) int {
	for i, r := range slices.Backward(roles) {
		if holds(r) {
			return i
		}
	}
	return -1
}

func isOwn(r role) bool { return r.isOwn }

// blamed names the innermost function of the program's own or, failing that, the innermost that says most.
func blamed(roles []role) string {
	i := innermost(roles, isOwn)
	if i < 0 {
		i = innermost(roles, func(r role) bool { return !r.isPlumbing })
	}
	if i < 0 {
		i = innermost(roles, func(r role) bool { return !r.isKernel })
	}
	switch {
	case i >= 0:
		return roles[i].name
	case len(roles) > 0:
		return roles[len(roles)-1].name
	}
	return marks.NoFrames
}

// roleStacks works out each function's role once.
type roleStacks struct {
	stacks *logical.Stacks
	known  []*role // by function
	roles  []role
}

func newRoleStacks(p *profile.Profile, filter stack.Filter) *roleStacks {
	stacks := logical.New(p, filter)
	return &roleStacks{stacks: stacks, known: make([]*role, stacks.FunctionCount())}
}

// of returns a stack's roles, root first. They are valid until the next call.
func (s *roleStacks) of(id profile.StackID) ([]role, stack.End) {
	calls, end := s.stacks.Stack(id)
	s.roles = s.roles[:0]
	for _, call := range calls {
		function := s.stacks.Function(call.Frame)
		if s.known[function] == nil {
			s.known[function] = roleOf(s.stacks.Describe(function))
		}
		s.roles = append(s.roles, *s.known[function])
	}
	return s.roles, end
}
