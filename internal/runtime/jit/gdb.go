package jit

import (
	"fmt"
	"hash/maphash"
	"time"

	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

const (
	maxObjects     = 1 << 16 // on one list
	maxObjectSize  = 64 << 20
	maxObjectBytes = 256 << 20 // of all that are listed at once
	// A list that looks unchanged may hold new objects at old addresses. Its newest object tells, and is
	// read at every update, or only now and then if it is large.
	rereadInterval = uint64(time.Second)
	smallObject    = 256 << 10
	// An object is not expected to come and go within this time, until one has been seen to.
	shortLife = uint64(100 * time.Millisecond)
)

// A gdbSource follows the lists of object files that JITs keep for debuggers. A debugger stops the
// process at each change; we do not, so a list may change while it is read.
type gdbSource struct {
	timeline
	target     *vm.Target
	memory     vm.Memory
	searched   map[loadedFile]bool
	lists      []*gdbList
	bytes      uint64
	seed       maphash.Seed
	dropped    []codemap.Range[*function]
	since      uint64 // of the last update
	rereadAt   uint64
	readAt     uint64 // of the last update that could read a list
	blindUntil uint64 // the end of the last long time without one
	// replaces says that the JIT has dropped code, and shortestLife how soon after we found it.
	replaces     bool
	shortestLife uint64
}

// A loadedFile is a file at one place. A library may be closed, and opened again elsewhere.
type loadedFile struct {
	file *elf.File
	bias uint64
}

type gdbList struct {
	addr       uint64 // of __jit_debug_descriptor
	descriptor [24]byte
	objects    map[listed]*gdbObject
	newest     listed
}

// listed is an entry of a list.
type listed struct{ entry, addr, size uint64 }

type gdbObject struct {
	hash      uint64
	functions []codemap.Range[*function]
	present   bool
}

// findLists looks in each file of the process: a program may hold several JITs.
func (g *gdbSource) findLists() {
	if g.searched == nil {
		g.searched, g.seed = map[loadedFile]bool{}, maphash.MakeSeed()
	}
	for _, m := range g.target.Files {
		loaded := loadedFile{m.File, m.Bias}
		if m.File == nil || g.searched[loaded] {
			continue
		}
		g.searched[loaded] = true
		_ = mapped.Guard(func() { // a file that is cut short is reported by whatever needs it more
			if symbol, ok := m.File.CachedSymbol("__jit_debug_descriptor"); ok {
				g.lists = append(g.lists, &gdbList{addr: symbol.Value + m.Bias, objects: map[listed]*gdbObject{}})
			}
		})
	}
}

func (g *gdbSource) update(since, now uint64) {
	if g.target.Memory == nil {
		return
	}
	g.findLists()
	g.since = since
	g.readLists(now, now-g.rereadAt > rereadInterval)
}

// needsUpdate is false while every list stays empty, as Node's does. That takes one read for each,
// which matters on a machine with many such processes.
func (g *gdbSource) needsUpdate(now uint64) bool {
	if g.target.Memory == nil {
		return false
	}
	g.findLists()
	wasRead := false
	for _, list := range g.lists {
		descriptor, ok := g.readDescriptor(list)
		if ok && (descriptor != list.descriptor || len(list.objects) > 0) {
			return true
		}
		wasRead = wasRead || ok
	}
	if wasRead {
		g.noteRead(now)
	}
	return false
}

func (g *gdbSource) readDescriptor(list *gdbList) (descriptor [24]byte, ok bool) {
	ok = g.read(descriptor[:8+2*g.target.CPU.Layout().WordSize], list.addr)
	return descriptor, ok
}

// reread is called when instructions have changed since the update before the last.
func (g *gdbSource) reread(now uint64) {
	if g.rereadAt != now {
		g.readLists(now, true)
	}
}

func (g *gdbSource) readLists(now uint64, always bool) {
	if always {
		g.rereadAt = now
	}
	word := g.target.CPU.Layout().WordSize
	wasRead := false
	for _, list := range g.lists {
		descriptor, ok := g.readDescriptor(list)
		if !ok {
			continue
		}
		wasRead = true
		if descriptor == list.descriptor && !always && !g.newestDiffers(list) {
			continue
		}
		r := wire.NewReader(descriptor[:])
		version := r.U32()
		r.Skip(uint64(4 + word)) // the latest action, and its entry
		if version == 1 && g.readList(list, r.Uint(word), now) {
			list.descriptor = descriptor
		}
	}
	if wasRead {
		g.noteRead(now)
	}
}

func (g *gdbSource) newestDiffers(list *gdbList) bool {
	object := list.objects[list.newest]
	if object == nil || list.newest.size > smallObject {
		return false
	}
	image := make([]byte, list.newest.size)
	return !g.read(image, list.newest.addr) || maphash.Bytes(g.seed, image) != object.hash
}

// noteRead is told that a list has been read, once any change that it shows is known.
func (g *gdbSource) noteRead(now uint64) {
	longestGap := shortLife
	if g.replaces {
		longestGap = min(shortLife, g.shortestLife/2)
	}
	switch {
	case g.readAt == 0:
		g.blindUntil = now - min(now, shortLife)
	case now-g.readAt > longestGap:
		g.blindUntil = now
	}
	g.readAt = now
}

// mayHaveMissed reports whether other code may have held f's address at a sample, and have come and
// gone between two readings, or after the last.
func (g *gdbSource) mayHaveMissed(f *function, time uint64) bool {
	switch {
	case f == nil || f.timeline != &g.timeline || g.target.PID == 0 || g.target.StandsStill:
		return false
	case g.replaces:
		return time <= g.blindUntil || time > g.readAt
	}
	return time <= g.blindUntil && time < f.listedAt || time > g.readAt+shortLife
}

func (g *gdbSource) read(data []byte, addr uint64) bool {
	return len(g.memory.Fill(data, addr)) == len(data)
}

// entries follows a list, and fails if its links disagree.
func (g *gdbSource) entries(first uint64) (found []listed, ok bool) {
	word := g.target.CPU.Layout().WordSize
	data := make([]byte, 3*word+8)
	for at, previous := first, uint64(0); at != 0; {
		if len(found) == maxObjects || !g.read(data, at) {
			return found, false
		}
		r := wire.NewReader(data)
		next, back, addr := r.Uint(word), r.Uint(word), r.Uint(word)
		if back != previous && previous != 0 {
			return found, false
		}
		found = append(found, listed{at, addr, r.U64()})
		at, previous = next, at
	}
	return found, true
}

func (g *gdbSource) readList(list *gdbList, first, now uint64) (whole bool) {
	entries, whole := g.entries(first)
	if len(entries) == maxObjects {
		g.target.Warn(fmt.Errorf("a JIT lists over %d objects for debuggers, so its oldest code has no names", maxObjects))
	}
	if len(entries) > 0 {
		list.newest = entries[0]
	}
	var fresh []codemap.Range[*function]
	// New objects go to the head, so the first that is known and unchanged vouches for the rest.
	vouched := false
	for _, entry := range entries {
		object := list.objects[entry]
		if object == nil || !vouched {
			if entry.size > maxObjectSize || object == nil && g.bytes+entry.size > maxObjectBytes || g.full() {
				g.target.Warn(fmt.Errorf("a JIT lists objects for debuggers of over %d MiB each or %d MiB in all, which have no names", maxObjectSize>>20, maxObjectBytes>>20))
				continue
			}
			image := make([]byte, entry.size)
			if !g.read(image, entry.addr) {
				whole = false
				continue
			}
			if hash := maphash.Bytes(g.seed, image); object != nil && object.hash == hash {
				vouched = true
			} else {
				g.drop(list, entry)
				object = &gdbObject{hash: hash, functions: g.functionsOf(image)}
				list.objects[entry], g.bytes, fresh = object, g.bytes+entry.size, append(fresh, object.functions...)
			}
		}
		object.present = true
	}
	for _, r := range fresh {
		r.Code.listedAt = now
		g.appear(r, g.since, now, g.since)
	}
	for entry, object := range list.objects {
		if !object.present && whole {
			g.drop(list, entry)
		}
		object.present = false
	}
	g.removeDropped(now)
	return whole
}

func (g *gdbSource) drop(list *gdbList, entry listed) {
	if object := list.objects[entry]; object != nil {
		delete(list.objects, entry)
		g.bytes -= entry.size
		g.dropped = append(g.dropped, object.functions...)
	}
}

// removeDropped keeps code until now: it went at some time since the last update, and ran until then.
func (g *gdbSource) removeDropped(now uint64) {
	for _, r := range g.dropped {
		if life := now - r.Code.listedAt; !g.replaces || life < g.shortestLife {
			g.replaces, g.shortestLife = true, life
		}
		for _, found := range g.Overlapping(r.Start, r.End) { // newer code may lie over a part of it
			if found.Code == r.Code {
				g.Remove(found.Start, found.End, now)
			}
		}
	}
	g.dropped = nil
}

func (g *gdbSource) close() {}
