package profile_test

import (
	"fmt"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile"
)

func TestOnlyTheFirstHundredWarningsAreKept(t *testing.T) {
	var p profile.Profile
	for i := range 101 {
		p.Warn(fmt.Sprint(i))
	}
	if len(p.Warnings) != 100 || p.Warnings[99] != "99" {
		t.Errorf("it has %q", p.Warnings)
	}
}
