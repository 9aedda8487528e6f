package zephyr

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// ErrNoCoredump is the error for a file that holds none.
var ErrNoCoredump = errors.New("it holds no Zephyr coredump")

// A Coredump is the state of a device at a fatal error.
type Coredump struct {
	Machine  elf.Machine
	WordSize int
	Reason   string
	Kernel   []byte // a copy of the variable _kernel, or nil
	Memory   []unwind.Region
	Notes    []string

	reason    uint32
	fault     faultText
	frozen    []frozenCPU
	version   uint16 // of the registers
	registers []byte
	printed   map[string]uint64 // the registers that the log shows before the dump
}

// A frozenCPU is one that was halted for the dump.
type frozenCPU struct {
	thread    uint64
	registers []byte
}

const (
	headerSize      = 12
	checksumDiffers = "the coredump's checksum does not match, so its stacks may be wrong"
)

var (
	machines = map[uint16]elf.Machine{1: elf.EM_386, 2: elf.EM_X86_64, 3: elf.EM_ARM, 4: elf.EM_RISCV, 6: elf.EM_AARCH64}
	reasons  = []string{"a CPU exception", "a spurious interrupt", "a failed stack check", "a kernel oops", "a kernel panic"}
)

// ParseCoredump reads a binary coredump, one in a flash partition, or the last one in a log.
func ParseCoredump(data []byte) (*Coredump, error) {
	switch c := new(Coredump); {
	case hasHeader(data):
		return c, c.parse(data)
	case isPartition(data):
		return c, c.parsePartition(data)
	}
	var log dumpLog
	if err := eachLine(bytes.NewReader(data), log.line); err != nil {
		return nil, err
	}
	if log.count == 0 {
		return nil, ErrNoCoredump
	}
	c := &Coredump{printed: log.printedBefore, fault: log.faultBefore}
	if log.pretty.data != nil {
		log.data = log.pretty.data
	}
	if log.lostBlocks > 0 {
		c.notef("%d of the coredump's blocks are not whole, and are left out", log.lostBlocks)
	}
	if log.count > 1 {
		c.notef("the log has %d coredumps, and this is the last", log.count)
	}
	if log.problem != "" {
		c.notef("%s; only what comes before that is used", log.problem)
	}
	if err := c.parse(log.data); err != nil {
		return nil, fmt.Errorf("%w%s", err, map[bool]string{true: "; " + log.problem}[log.problem != ""])
	}
	return c, nil
}

func (c *Coredump) notef(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

func (c *Coredump) parse(data []byte) error {
	r := wire.NewReader(data)
	magic, version, target, logBits, _, reason := r.Bytes(2), r.U16(), r.U16(), r.U8(), r.U8(), r.U32()
	c.Machine = machines[target]
	switch {
	case r.Failed() || string(magic) != "ZE" || logBits != 5 && logBits != 6:
		return errors.New("the coredump has no valid header")
	case version != 1 && version != 2:
		return fmt.Errorf("the coredump has version %d, and truestack reads 1 and 2", version)
	case c.Machine == 0:
		return fmt.Errorf("the coredump is of CPU number %d, which is none of x86, Cortex-M, RISC-V and arm64", target)
	}
	c.WordSize, c.Reason = 1<<logBits/8, fmt.Sprint("fatal error ", reason)
	if int64(reason) < int64(len(reasons)) {
		c.Reason = reasons[reason]
	}
	c.reason = reason
	for r.Len() > 0 {
		before := data[:len(data)-r.Len()]
		if isChecksum(data[len(before):]) {
			if sum := binary.LittleEndian.Uint32(data[len(data)-4:]); sum != crc32.ChecksumIEEE(before) && sum != crc32.ChecksumIEEE(data[:len(data)-4]) {
				c.notef(checksumDiffers)
			}
			return nil
		}
		switch id, version := r.U8(), r.U16(); id {
		case 'A':
			c.version, c.registers = version, r.Bytes(uint64(r.U16()))
		case 'T':
			c.Kernel = r.Bytes(uint64(r.U16()))
		case 'M':
			start, end := r.Uint(c.WordSize), r.Uint(c.WordSize)
			if end-start > uint64(r.Len()) {
				c.notef("the coredump lacks the end of its memory at %#x; if lines were lost within that, its stacks may be wrong", start)
			}
			c.Memory = append(c.Memory, unwind.Region{Addr: start, Data: r.Bytes(min(end-start, uint64(r.Len())))})
		case 'F':
			size, _, thread := r.U16(), r.U32(), r.Uint(c.WordSize)
			if registers := r.Bytes(uint64(size)); !r.Failed() {
				c.frozen = append(c.frozen, frozenCPU{thread, registers})
			}
		default:
			if size, ok := unknownBlocks(data[len(before):]); ok {
				r = wire.NewReader(data[len(before)+size:])
				continue
			}
			// Nothing numbers the lines, so a lost one shows only here, after it has shifted a block.
			if len(before) > headerSize && bytes.Count(data[len(before):], data[len(before):][:1]) < len(data)-len(before) {
				c.Memory = c.Memory[:max(len(c.Memory)-1, 0)]
				c.notef("the coredump is damaged before byte %d, perhaps by a lost line; its memory from there on is left out", len(before))
			}
			return nil
		}
	}
	return nil
}

// isChecksum knows the last block of a proposal that Zephyr has not merged. It ends with a CRC-32.
func isChecksum(rest []byte) bool {
	const shortest, longest = 7, 16
	return shortest <= len(rest) && len(rest) <= longest && rest[0] == 'C'
}

// unknownBlocks returns the size of those that data starts with. They must state their lengths as
// the other blocks do, and so lead to a known block or to the end.
func unknownBlocks(data []byte) (size int, ok bool) {
	const blockHeader, highestVersion = 5, 64
	for size < len(data) {
		r := wire.NewReader(data[size:])
		id, version, length := r.U8(), r.U16(), r.U16()
		switch {
		case r.Failed() || id < 'A' || id > 'Z' || version > highestVersion:
			return 0, false
		case strings.IndexByte("ATMF", id) >= 0 || isChecksum(data[size:]):
			return size, size > 0
		}
		size += blockHeader + int(length)
	}
	return size, size == len(data)
}

// ReadAt reads the dump's memory.
func (c *Coredump) ReadAt(data []byte, addr int64) (n int, err error) {
	for found := true; found && n < len(data); {
		found = false
		for _, region := range c.Memory {
			if offset := uint64(addr) + uint64(n) - region.Addr; offset < uint64(len(region.Data)) && n < len(data) {
				n, found = n+copy(data[n:], region.Data[offset:]), true
			}
		}
	}
	if n < len(data) {
		err = io.EOF
	}
	return n, err
}
