package tracker

import (
	"cmp"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/profile"
)

// listThread returns a thread's index in the profile.
func (t *Tracker) listThread(thread capture.Thread, name string, p *target) int32 {
	return t.stacks.builder.Thread(profile.Thread{
		PID: thread.PID, TID: thread.TID, Name: name, Process: p.name, Origin: t.origin(thread.PID, p), Launch: p.launch.Launch,
	})
}

// A launch is that of the program that a process is running. A child has its parent's command until its own is read.
type launch struct {
	profile.Launch
	isFinal bool
	tries   int
}

const mostLaunchTries = 32 // a kernel's thread never has a command

func (t *Tracker) readLaunch(pid int, p *target) {
	if t.options.Launch == nil || p.launch.isFinal || t.gaps.open > 0 {
		return
	}
	if p.launch.Parent != 0 && !t.options.CommandLines { // a fork has told all that is wanted
		return
	}
	read, isFinal := t.options.Launch(pid, p.name)
	p.launch.Parent = cmp.Or(p.launch.Parent, read.Parent) // it may be an orphan by now
	p.launch.Command = cmp.Or(read.Command, p.launch.Command)
	p.launch.tries++
	p.launch.isFinal = isFinal || p.launch.tries == mostLaunchTries
	for _, th := range p.threads { // one may have been sampled within its exec
		if th.index != unlisted {
			t.stacks.builder.SetLaunch(th.index, p.launch.Launch)
		}
	}
}

// origin is read once for each profile, since a process can be moved.
func (t *Tracker) origin(pid int, p *target) profile.Origin {
	if t.options.Origin != nil && !p.originRead {
		origin, ok := t.options.Origin(pid)
		if !ok && p.origin == (profile.Origin{}) { // it has ended already
			origin, ok = t.options.Origin(p.launch.Parent)
		}
		p.originRead = true
		if ok {
			p.origin = origin
		}
	}
	return p.origin
}

// askForName follows a walk of the thread.
func (th *thread) askForName(space *process.Space, now uint64) {
	const holdsFor = uint64(250 * time.Millisecond)
	if th.ownName != "" && now < th.namedAt+holdsFor {
		return
	}
	name, ok := space.ThreadName()
	th.namedAt = now
	if ok {
		th.ownName = name
	}
}
