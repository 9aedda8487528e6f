package hotspot

import (
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A codeHeap is one part of the code cache. Its map has a byte for each segment, which says how
// many segments to go back on the way to the start of the block.
type codeHeap struct {
	low, end   uint64
	segmentMap uint64
	shift      uint64
}

func readHeaps(mem *memory, layout *layout) (heaps []codeHeap) {
	const maxHeaps, maxShift = 16, 16
	l := &layout.heap
	array := mem.get(0, l.all)
	elements := mem.get(array, l.elements)
	for i := range min(mem.get(array, l.count), maxHeaps) {
		addr := mem.Word(elements + i*wordSize)
		heaps = append(heaps, codeHeap{
			low: mem.get(addr+l.memory.offset, l.low), end: mem.get(addr+l.memory.offset, l.end),
			segmentMap: mem.get(addr+l.segmentMap.offset, l.low), shift: min(mem.get(addr, l.segmentShift), maxShift),
		})
	}
	return heaps
}

// blockAt returns the start of the block that holds addr, or 0.
func (r *reader) blockAt(addr uint64) uint64 {
	const window, maxReads = 512, 1 << 10
	for _, heap := range r.heaps {
		if addr < heap.low || addr >= heap.end {
			continue
		}
		segment := (addr - heap.low) >> heap.shift
		for range maxReads {
			first := segment - min(segment, window-1)
			hops := r.mem.Peek(heap.segmentMap+first, segment-first+1)
			for segment-first < uint64(len(hops)) {
				switch hop := uint64(hops[segment-first]); {
				case hop == 0:
					return heap.low + segment<<heap.shift
				case hop == freeSegment || hop > segment:
					return 0
				default:
					segment -= hop
				}
			}
			if segment >= first {
				break
			}
		}
	}
	return 0
}

// A blob is a block of the code cache with what it held when it was read.
type blob struct {
	codemap.Range[*unwind.Code]
	identity
	checked uint64 // the last epoch in which the block was seen to hold this
}

// An identity tells a blob from a later one at the same address.
type identity struct {
	header, name       uint64
	codeBegin, codeEnd uint64
	compileID          uint64
}

// Unknown return addresses can lead anywhere, so the index of sites is bounded.
const maxSites = 1 << 18

// blobAt looks in the code cache for what holds addr now. It is given what did before, or nil.
func (r *reader) blobAt(addr uint64, before *blob) *blob {
	if before != nil && r.blobs[before.header] == before {
		// Code that has been freed since, or whose process has ended, is still what was sampled.
		if id, header := r.readHeader(before.header); id == before.identity || header == nil && r.blockAt(addr) == 0 {
			before.checked = r.epoch
			return before
		}
	}
	b := r.readBlob(addr)
	if b == nil {
		return before
	}
	if len(r.sites) >= maxSites {
		clear(r.sites)
	}
	b.checked, r.sites[addr] = r.epoch, b
	return b
}

// readHeader returns no bytes if the block is not in use. They stay valid until the next read.
func (r *reader) readHeader(addr uint64) (identity, []byte) {
	l := r.layout
	block := r.mem.Peek(addr-l.heap.blockSize, l.heap.blockSize+l.nmethod.size)
	if uint64(len(block)) <= l.heap.blockSize || l.heap.blockUsed.in(block) == 0 {
		return identity{}, nil
	}
	header := block[l.heap.blockSize:]
	id := identity{header: addr, name: l.blob.name.in(header), codeBegin: l.blob.codeBegin.in(header, addr), codeEnd: l.blob.codeEnd.in(header, addr)}
	if id.codeBegin >= addr+l.nmethod.size {
		id.compileID = l.nmethod.compileID.in(header)
	}
	return id, header
}

func (r *reader) readBlob(addr uint64) *blob {
	block := r.blockAt(addr)
	if block == 0 {
		return nil
	}
	id, header := r.readHeader(block + r.layout.heap.blockSize)
	if addr < id.codeBegin || addr >= id.codeEnd || id.codeEnd-id.codeBegin > vm.MaxSpan {
		return nil
	}
	if known := r.blobs[id.header]; known != nil && known.identity == id {
		return known
	}
	header = append([]byte(nil), header...)
	r.serial++
	b := &blob{identity: id, Range: codemap.Range[*unwind.Code]{Start: id.codeBegin, End: id.codeEnd, Bias: id.codeBegin - r.serial<<32}}
	b.Code = unwind.NewCode(r.module, &blobRules{r.describerOf(b, header), b.Bias, r.names})
	r.blobs[id.header] = b
	return b
}

// A describer gives the rule at an address of the target in one blob, and the place that it is in.
type describer interface {
	describe(pc stack.PC) (*unwind.Rule, *place)
}

func (r *reader) describerOf(b *blob, header []byte) describer {
	name := r.mem.cString(b.name)
	switch role := blobRoles[name]; role {
	case roleCompiled, roleNativeWrapper:
		return r.newNMethod(b, header, role)
	case roleInterpreter:
		return &interpreter{reader: r}
	default:
		return &stub{reader: r, blob: b, role: role, name: r.names.stub(name), frameSize: r.frameSize(header)}
	}
}

// frameSize includes the return address. It is 0 if the blob declares none.
func (r *reader) frameSize(header []byte) int32 {
	const maxWords = 1 << 20
	if words := r.layout.blob.frameSize.in(header); words < maxWords {
		return int32(words * wordSize)
	}
	return 0
}

// blobRules is the unwind.RuleSource of a blob. It names each address that it is asked about,
// since the process may be gone when the name is wanted.
type blobRules struct {
	describer
	bias  uint64
	names *names
}

func (b *blobRules) Rule(own stack.PC) *unwind.Rule {
	pc := stack.ExactPC(own.Addr() + b.bias)
	if own.IsReturn() {
		pc = stack.ReturnAddress(pc.Addr())
	}
	rule, at := b.describe(pc)
	if at != nil {
		b.names.atAddress[own.Lookup()] = at
	}
	return rule
}
