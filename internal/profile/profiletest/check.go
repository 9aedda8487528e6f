package profiletest

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/profile"
)

// Check reports the first reference that leads nowhere.
func Check(p *profile.Profile) error {
	for i, node := range p.Nodes {
		if node.Caller < profile.NoNode || int(node.Caller) >= i || uint(node.Location) >= uint(len(p.Locations)) {
			return fmt.Errorf("node %d refers to a missing caller or location", i)
		}
	}
	for i, s := range p.Samples {
		if uint(s.Thread) >= uint(len(p.Threads)) || s.Stack.Leaf < profile.NoNode || int(s.Stack.Leaf) >= len(p.Nodes) {
			return fmt.Errorf("sample %d refers to a missing thread or stack", i)
		}
		if s.Stack.End == 0 {
			return fmt.Errorf("sample %d has no end reason", i)
		}
	}
	return nil
}
