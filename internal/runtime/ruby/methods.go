package ruby

// sources are the addresses that a function is read from.
type sources struct{ code, entry uint64 }

// A function is what a frame runs.
type function struct {
	at    sources
	code  *code // nil if it is in C, or could not be read
	owner owner
	entry entry
}

// An entry says which method a frame is in. It is all 0 outside any.
type entry struct {
	methodKey
	addr, id, code uint64
	isOld          bool
	isOwn          bool // no other class has its definition, and so its serial number
}

// A methodKey is never another method's whose definition is its own, since each has a new serial number.
type methodKey struct{ serial, owner uint64 }

// A method is what is remembered of one.
type method struct {
	owner owner
	code  *code // its own, and not a block's; nil until a frame has run it
}

func (l *layout) entryAt(from *source, addr uint64) entry {
	object := from.object(addr, entrySize)
	if wordAt(object, 0)&internalTypeMask == specialsType {
		addr = wordAt(object, specialsEntry)
		object = from.object(addr, entrySize)
	}
	flags := wordAt(object, 0)
	if flags&internalTypeMask != entryType {
		return entry{addr: addr}
	}
	definition := from.read(wordAt(object, entryDefinition), definitionSize)
	return entry{
		methodKey: methodKey{serial: wordAt(definition, definitionSerial), owner: wordAt(object, entryOwner)},
		addr:      addr, id: wordAt(definition, definitionID), code: wordAt(definition, definitionCode),
		isOld: l.areOld(flags), isOwn: wordAt(definition, 0)&sharingBits == 0,
	}
}

func (l *layout) areOld(flags uint64) bool { return flags&uint64(l.oldFlags) == uint64(l.oldFlags) }

// functionAt follows the plan's copyFrame.
func (r *chainReader) functionAt(at sources, isFar bool) function {
	f := function{entry: r.entryAt(r.copied, at.entry)}
	f.at = sources{code: at.code, entry: f.entry.addr}
	runsItself := at.code != 0 && at.code == f.entry.code
	isRecalled := isFar && f.entry.isOld && f.entry.isOwn
	if isRecalled {
		recallsCode := runsItself && r.areOld(wordAt(r.copied.read(at.code, word), 0))
		m := r.recall(&f.entry, recallsCode)
		f.owner = m.owner
		if recallsCode {
			f.code = m.code
		}
		if recallsCode || at.code == 0 {
			return f
		}
	}
	for n := range r.recent {
		if r.recent[n].at == f.at {
			return r.recent[n]
		}
	}
	if !isRecalled && f.entry.owner != 0 {
		f.owner = r.copiedOwner(f.entry.owner)
	}
	if at.code != 0 {
		f.code = r.copiedCode(at.code)
	}
	if !isRecalled && f.entry.isOwn {
		r.keep(&f, runsItself)
	}
	copy(r.recent[1:], r.recent[:])
	r.recent[0] = f
	return f
}

func (r *chainReader) copiedOwner(addr uint64) owner {
	if addr != r.lastOwner {
		r.lastOwner = addr
		r.owner = r.ownerAt(r.copied, addr)
	}
	return r.owner
}

func (r *chainReader) copiedCode(addr uint64) *code {
	h, labelAddr, file, ok := r.readHeader(r.copied, addr)
	if !ok {
		return nil
	}
	label := r.text(r.copied, labelAddr)
	if file != r.lastFile {
		r.lastFile = file
		r.file = r.fileName(r.copied, file)
	}
	return r.codeOf(addr, h, label, r.file)
}

func (c *code) isNamed() bool { return c != nil && c.label != "" && c.file != "" }

// keep spares later samples a read of the process, which may have ended by the time that the method is old.
func (f *functions) keep(copied *function, runsItself bool) {
	m, isKnown := f.methods[copied.entry.methodKey]
	if copied.owner.name == "" || copied.entry.serial == 0 || isKnown && (m.code != nil || !runsItself) {
		return
	}
	m.owner = copied.owner
	if runsItself && copied.code.isNamed() {
		m.code = copied.code
	}
	f.methods[copied.entry.methodKey] = m
	f.weight += entryWeight
}

// recall gives an old method, whose names the plan has not copied. What takes the place of a freed object
// is young, and by the time that it is old the entry has been swept away too. So if the entry is still
// there, each old object that it leads to is the one that the sample had.
func (i *interpreter) recall(e *entry, wantsCode bool) method {
	m, isKnown := i.methods[e.methodKey]
	if isKnown && (m.code != nil || !wantsCode) {
		return m
	}
	old := i.now()
	if !i.target.StandsStill && i.target.PID != 0 {
		old.wantedFlags = uint64(i.oldFlags)
	}
	read := m
	if !isKnown {
		read.owner = i.ownerAt(old, e.owner)
	}
	if wantsCode {
		if h, label, file, ok := i.readHeader(old, e.code); ok {
			read.code = &code{addr: e.code, header: h, label: i.text(old, label), file: i.fileName(old, file)}
		}
	}
	// The name of its file may still be young. It is then left out, and asked for again.
	if read.code != nil && (read.code.label == "" || read.code.file == "" && !old.hasRefused) {
		read.code = nil
	}
	if i.entryAt(old, e.addr) != *e {
		return m
	}
	if !old.hasRefused {
		i.methods[e.methodKey] = read
		i.noteLearning(entryWeight)
	}
	return read
}
