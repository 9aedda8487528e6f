package python

const (
	mostTasks = 1 << 20
	// A set's table is mostly empty.
	mostSetEntries = 8 * mostTasks
)

// A listing follows lists that lie within one another. They share its limits, since a damaged one can lead
// into the same memory from each member of the list around it.
type listing struct {
	*objects
	seen       map[uint64]bool
	setEntries int
	isCut      bool
}

func (o *objects) newListing() *listing { return &listing{objects: o, seen: map[uint64]bool{}} }

// admit reports whether an object is new, and within the limit.
func (l *listing) admit(object uint64) bool {
	if object == 0 || l.seen[object] {
		return false
	}
	if len(l.seen) == mostTasks {
		l.isCut = true
		return false
	}
	l.seen[object] = true
	return true
}

// linked returns the members of a list, from the first up to an end.
func (l *listing) linked(first uint64, next int64, end uint64) (members []uint64) {
	for member := first; member != end && l.admit(member); member = l.word(member, next) {
		members = append(members, member)
	}
	return members
}

// weakSet returns the objects in a weakref.WeakSet.
func (l *listing) weakSet(instance uint64) (members []uint64) {
	const maskAfterHeader, tableAfterHeader, entrySize = 2 * word, 3 * word, 2 * word
	if l.setEntries >= mostSetEntries {
		l.isCut = true
		return nil
	}
	set, header := l.attribute(instance, "data"), l.fields.objectSize
	table := l.word(set, header+tableAfterHeader)
	for entries := l.Span(table, table+(l.word(set, header+maskAfterHeader)+1)*entrySize); len(entries) > 0; entries = entries[entrySize:] {
		l.setEntries++
		reference, hash := wordAt(entries, 0), int64(wordAt(entries, word))
		if reference == 0 || hash == -1 {
			continue
		}
		if member := l.word(reference, header); l.admit(member) {
			members = append(members, member)
		}
	}
	return members
}

// MayHaveTasks implements vm.TaskWalker.
func (i *interpreter) MayHaveTasks() bool { return len(i.taskModules()) > 0 }

// taskModules returns the globals of asyncio.tasks, for each interpreter that has imported it.
func (i *interpreter) taskModules() (found []uint64) {
	for _, state := range i.interpreterStates() {
		if module := i.item(i.word(state, i.modules), "asyncio.tasks"); module != 0 {
			found = append(found, i.word(module, i.objectSize))
		}
	}
	return found
}

// listTasks returns those of asyncio's own lists. From 3.14 only the ones that are written in Python are in a set.
func (i *interpreter) listTasks(modules []uint64) (tasks []uint64, isCut bool) {
	l := i.newListing()
	for _, globals := range modules {
		tasks = append(tasks, l.weakSet(i.item(globals, "_all_tasks"))...)
		tasks = append(tasks, l.weakSet(i.item(globals, "_scheduled_tasks"))...)
	}
	if i.tasks == nil {
		return tasks, l.isCut
	}
	addList := func(head uint64) {
		for _, node := range l.linked(i.Word(head), 0, head) {
			tasks = append(tasks, node-uint64(i.tasks.node))
		}
	}
	for _, state := range i.interpreterStates() {
		addList(state + uint64(i.tasks.interpreterTasks))
		for _, thread := range l.linked(i.word(state, i.firstThread), i.nextThread, 0) {
			addList(thread + uint64(i.tasks.threadTasks))
		}
	}
	return tasks, l.isCut
}
