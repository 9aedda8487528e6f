package jit

const reach = 16

// surroundings are the bytes on both sides of an address, of which [from, to) could be read.
type surroundings struct {
	bytes    [2 * reach]byte
	from, to uint8
}

func (p *pages) around(addr uint64) (s surroundings) {
	if p.page((addr-reach)&^(pageSize-1)) == nil {
		s.from = uint8(reach - min(reach, addr%pageSize))
	}
	s.to = uint8(len(p.appendAt(s.bytes[:s.from], addr-reach+uint64(s.from), uint64(2*reach-s.from))))
	return s
}

func (s *surroundings) readable() bool { return s.to > reach }

// resembles reports whether the surroundings could be those of an offset into some code. A JIT
// patches addresses and constants, so not every byte need agree.
func (s *surroundings) resembles(code []byte, offset uint64) bool {
	compared, differing := 0, 0
	for i := s.from; i < s.to; i++ {
		if at := offset + uint64(i) - reach; at < uint64(len(code)) {
			compared++
			if code[at] != s.bytes[i] {
				differing++
			}
		}
	}
	return 2*differing <= compared
}
