package dump

import (
	"maps"
	"slices"

	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// readWaits is the part of the halt that owners and system calls add.
func (p *liveProcess) readWaits(leftAsleep func(tid int) bool) {
	p.waits.read(p.machine, p.code, p.stopped)
	byDescriptor := map[int]string{}
	for i, call := range p.waits.calls {
		if tid := p.stopped[i].TID; !leftAsleep(tid) {
			p.notePath(tid, call, byDescriptor)
		}
	}
}

// notePath is called while the thread is in its call, since the descriptor may soon be another file's.
func (p *liveProcess) notePath(tid int, call machine.Call, byDescriptor map[int]string) {
	delete(p.paths, tid)
	if !call.HasDescriptor {
		return
	}
	if _, known := byDescriptor[call.Descriptor]; !known {
		byDescriptor[call.Descriptor] = procfs.DescriptorPath(tid, call.Descriptor)
	}
	p.paths[tid] = byDescriptor[call.Descriptor]
}

func (p *liveProcess) describeDescriptors(threads []dumped.Thread) {
	sockets := procfs.Sockets(p.tid, slices.Collect(maps.Values(p.paths)))
	for _, thread := range threads {
		if call := thread.Call; call != nil && call.HasDescriptor {
			call.Path = p.paths[thread.ID]
			call.Socket, call.Peer = sockets[call.Path].Name, sockets[call.Path].Peer
		}
	}
}

// idsInNamespace returns the IDs that a process in a container has for its threads. Its locks hold those.
func (p *liveProcess) idsInNamespace() map[int]int {
	if _, isNested, err := procfs.InnerID(p.PID); err == nil && !isNested {
		return nil
	}
	ids := map[int]int{}
	for i := range p.stopped {
		tid := p.stopped[i].TID
		ids[tid], _, _ = procfs.InnerID(tid) // a thread that has ended has 0, which no lock names
	}
	return ids
}
