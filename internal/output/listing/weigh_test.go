package listing

import (
	"errors"
	"io"
	"testing"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

func TestWaitIsNotTheWakersOwn(t *testing.T) {
	p := profiletest.Parse("main;lock;joint;unlock 5")
	p.Event = "offcpu"
	for _, l := range p.Locations {
		if l.Symbols[0].Function == "joint" {
			l.Symbols[0].Function = marks.WokenBy
		}
	}
	parts, whole := weigh(p, stack.Filter{}, func(name string) bool { return name == "lock" || name == "unlock" }, p.OwnStack)
	if len(parts) != 1 || parts[0].frame.Function != "lock" || parts[0].Self != whole {
		t.Errorf("got %d parts, the first %+v", len(parts), parts[0])
	}
	if err := Write(io.Discard, p, stack.Filter{}, Options{Chosen: func(name string) bool { return name == "unlock" }}); !errors.Is(err, ErrOnlyWaker) {
		t.Errorf("the waker alone gives %v", err)
	}
}
