package hotspot

import "slices"

// A census collects virtual threads.
type census struct {
	*continuations
	found  []uint64
	seen   map[uint64]bool // any object
	limit  int             // on those
	isCut  bool
	unread int
}

func (s *census) isNew(object uint64) bool {
	if object == 0 || s.seen[s.identity(object)] {
		return false
	}
	if len(s.seen) == s.limit {
		s.isCut = true
		return false
	}
	s.seen[s.identity(object)] = true
	if s.classOf(object).name == "" {
		s.unread++
		return false
	}
	return true
}

func (s *census) addContainers(classes map[string]*javaClass) {
	if tracking := classes[trackingClass]; tracking != nil {
		s.addThreads(s.pointerIn(s.staticBytes(tracking, "VTHREADS")))
	}
	registry := s.pointerIn(s.staticBytes(classes[containersClass], "CONTAINER_REGISTRY"))
	if registry == 0 {
		s.unread++
	}
	for _, reference := range s.keysOf(registry) {
		s.addContainer(s.follow(reference, "referent"))
	}
	for _, thread := range s.listThreads() {
		s.addScopes(s.threadObject(thread.addr))
	}
	for i := 0; i < len(s.found); i++ { //nolint:intrange // it grows
		s.addScopes(s.found[i])
	}
}

// addScopes adds the threads that one has forked in structured scopes.
func (s *census) addScopes(owner uint64) {
	for scope := s.follow(owner, "headStackableScopes"); s.isNew(scope); scope = s.follow(scope, "previous") {
		s.addContainer(scope)
	}
}

func (s *census) addContainer(container uint64) {
	s.addThreads(s.follow(container, "threads"))
	s.addThreads(s.follow(container, "virtualThreads"))
	s.addThreads(s.follow(container, "flock", "threads"))
}

func (s *census) addThreads(set uint64) {
	for _, thread := range s.keysOf(set) {
		if s.isNew(thread) && s.classOf(thread).name == virtualThreadClass {
			s.found = append(s.found, thread)
		}
	}
}

// keysOf takes the key set of a ConcurrentHashMap, which may be growing into a second table.
func (s *census) keysOf(set uint64) (keys []uint64) {
	for _, table := range []uint64{s.follow(set, "map", "table"), s.follow(set, "map", "nextTable")} {
		for slot := range slices.Chunk(s.elements(table), int(s.pointerSize())) {
			node := s.pointerIn(slot)
			if inTree := s.follow(node, "first"); inTree != 0 {
				node = inTree
			}
			for ; s.isNew(node); node = s.follow(node, "next") {
				keys = append(keys, s.follow(node, "key"))
			}
		}
	}
	return keys
}
