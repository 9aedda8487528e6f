package hotspot

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A blob is a block of the code cache with what it held when it was read.
type blob struct {
	codemap.Range[*unwind.Code]
	// What every frame needs comes first, to share a cache line.
	sighting
	// lasting says that it is no method, so the JVM does not free it.
	lasting bool
	// lacksNames says that some of its methods could not be read in time, which a later try may mend.
	lacksNames bool
	numberedAt uint64
	identity
	describer describer
}

// An identity tells a blob from a later one at the same address.
type identity struct {
	header, name       uint64
	codeBegin, codeEnd uint64
	compileID          uint64
}

// blobAt returns the blob that held addr at the sample, or nil, if that can be known.
func (r *reader) blobAt(addr uint64) (b *blob, sure bool) {
	if r.interpreter != nil && r.interpreter.Contains(addr) {
		return r.interpreter, true
	}
	heap := r.heapAt(addr)
	if heap == nil {
		return nil, true
	}
	if known := heap.latestAt(addr); known != nil && r.wasThere(known) {
		return known, true
	}
	return r.readBlob(heap, addr)
}

// wasThere reports whether a known blob was still in its place at the sample.
func (r *reader) wasThere(b *blob) bool {
	switch {
	case r.covers(&b.sighting, &r.codeSweeps):
		return true
	case r.sampledAt < b.from:
		return false
	case r.isThere(b):
		r.renew(&b.sighting, r.codeKeptSince())
		return true
	}
	r.confirmCode()
	return r.ended && (b.lasting || r.covers(&b.sighting, &r.codeSweeps))
}

func (r *reader) isThere(b *blob) bool {
	id, _ := r.readHeader(b.header)
	return id == b.identity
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

func (r *reader) readBlob(heap *codeHeap, addr uint64) (_ *blob, sure bool) {
	var id identity
	var header []byte
	if block := heap.blockAt(&r.mem, addr); block != 0 {
		id, header = r.readHeader(block + r.layout.heap.blockSize)
		header = slices.Clone(header)
	}
	holdsAddr := id.codeBegin <= addr && addr < id.codeEnd && id.codeEnd-id.codeBegin <= vm.MaxSpan
	keptSince := r.confirmCode()
	if holdsAddr && keptSince > r.sampledAt && roleOf(r.mem.cString(id.name)) == roleInterpreter { // it is older than any method
		keptSince = 0
	}
	sure = r.keptSinceSample(keptSince)
	if !sure || !holdsAddr {
		return nil, sure
	}
	b := &blob{identity: id, sighting: r.sight(keptSince)}
	b.describer = r.describerOf(b, header)
	_, isMethod := b.describer.(*nmethod)
	b.lasting = !isMethod
	if _, ok := b.describer.(*interpreter); ok {
		r.interpreter = b
	}
	r.number(b)
	heap.note(b)
	return b, true
}

// number gives a blob addresses in the module that no rule or name has yet been kept for.
func (r *reader) number(b *blob) {
	r.serial++
	bias := b.codeBegin - r.serial<<32
	code := unwind.NewCode(r.module, &blobRules{b.describer, bias, r.names})
	b.Range = codemap.Range[*unwind.Code]{Start: b.codeBegin, End: b.codeEnd, Bias: bias, Code: code}
	b.lacksNames, b.numberedAt = false, r.polledAt
}

// A describer gives the rule at an address of the target in one blob, and the place that it is in.
type describer interface {
	describe(pc stack.PC) (*unwind.Rule, *place)
}

// unsureCode describes an address that may have held other code at the sample.
type unsureCode struct{ names *names }

func (u unsureCode) describe(stack.PC) (*unwind.Rule, *place) {
	return &unwind.Rule{Kind: stack.KindJIT, End: stack.EndNoRule}, u.names.unknown(nil)
}

func (r *reader) describerOf(b *blob, header []byte) describer {
	name := r.mem.cString(b.name)
	switch role := roleOf(name); role {
	case roleCompiled, roleNativeWrapper:
		return r.newNMethod(b, header, role)
	case roleInterpreter:
		return &interpreter{reader: r}
	default:
		whole := routine{start: b.codeBegin, end: b.codeEnd}
		return &stub{reader: r, blob: b, role: role, name: r.names.stub(name), frameSize: r.frameSize(header), whole: whole}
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
	rule, at := b.describe(own.Shifted(b.bias))
	if at != nil {
		b.names.atAddress[own.Lookup()] = at
	}
	return rule
}
