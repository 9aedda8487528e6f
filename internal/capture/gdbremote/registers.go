package gdbremote

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A register is one that a stub has.
type register struct {
	name         string
	number, size int
	offset       int // in the reply to "g"
	role         unwind.Reg
}

// Roles beyond the registers that a walk tracks.
const (
	rolePC unwind.Reg = 0x80 + iota
	roleExceptionPC
)

// A registerLayout is where a stub keeps the registers that a walk needs.
type registerLayout struct {
	cpu       *unwind.CPU
	registers []register
	byName    map[string]register // all that the stub describes
}

// A naming is GDB's names for a CPU's registers.
type naming struct {
	order []string // of a stub that does not describe itself, one word each
	roles map[string]unwind.Reg
}

func numbered(prefix string, first, last int) (names []string) {
	for i := first; i <= last; i++ {
		names = append(names, prefix+strconv.Itoa(i))
	}
	return names
}

func namingOf(machine elf.Machine) naming {
	n := naming{roles: map[string]unwind.Reg{}}
	inDWARFOrder := func(names []string) []string {
		for i, name := range names {
			n.roles[name] = unwind.Reg(i)
		}
		return names
	}
	pc := "pc"
	switch machine {
	case elf.EM_X86_64:
		inDWARFOrder(append(strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp"), numbered("r", 8, 15)...))
		n.order, pc = append(strings.Fields("rax rbx rcx rdx rsi rdi rbp rsp"), numbered("r", 8, 15)...), "rip"
	case elf.EM_386:
		n.order, pc = inDWARFOrder(strings.Fields("eax ecx edx ebx esp ebp esi edi")), "eip"
	case elf.EM_AARCH64:
		n.order = inDWARFOrder(append(numbered("x", 0, 30), "sp"))
		n.roles["elr_el1"] = roleExceptionPC
	case elf.EM_ARM:
		inDWARFOrder(numbered("r", 0, 14))
		n.order = inDWARFOrder(append(numbered("r", 0, 12), "sp", "lr"))
		n.roles["xpsr"], n.roles["psp"] = cortexm.XPSR, cortexm.PSP
	case elf.EM_RISCV:
		inDWARFOrder(strings.Fields("zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"))
		n.order = inDWARFOrder(numbered("x", 0, 31))
		n.roles["fp"], n.roles["mepc"] = n.roles["s0"], roleExceptionPC
	}
	n.order, n.roles[pc] = append(n.order, pc), rolePC
	return n
}

// A description is what a stub says of its target.
type description struct {
	architecture string
	registers    []register
	files        int
}

func (c *Client) describeTarget() *description {
	d := &description{}
	d.read("target.xml", func(name string) []byte { return c.transfer("features", name) })
	return d
}

func (d *description) read(file string, fetch func(string) []byte) {
	const maxFiles, maxRegisters, maxBits = 64, 1 << 16, 1 << 20
	d.files++
	if d.files > maxFiles {
		return
	}
	decoder := xml.NewDecoder(bytes.NewReader(fetch(file)))
	decoder.Strict = false
	for token, err := decoder.Token(); err == nil && len(d.registers) < maxRegisters; token, err = decoder.Token() {
		element, _ := token.(xml.StartElement)
		attributes := map[string]string{}
		for _, a := range element.Attr {
			attributes[a.Name.Local] = a.Value
		}
		switch element.Name.Local {
		case "architecture":
			_ = decoder.DecodeElement(&d.architecture, &element) // it is only for a message
		case "include":
			d.read(attributes["href"], fetch)
		case "reg":
			bits, _ := strconv.Atoi(attributes["bitsize"])
			r := register{name: strings.ToLower(attributes["name"]), size: min(max(bits, 0), maxBits) / 8}
			r.number, err = strconv.Atoi(attributes["regnum"])
			if err != nil && len(d.registers) > 0 {
				r.number = d.registers[len(d.registers)-1].number + 1
			}
			d.registers = append(d.registers, r)
		}
	}
}

func newRegisterLayout(cpu arch.CPU, d *description) (*registerLayout, error) {
	l, names, all := &registerLayout{cpu: cpu.Layout()}, namingOf(cpu.Machine()), d.registers
	if len(all) == 0 {
		for i, name := range names.order {
			all = append(all, register{name: name, number: i, size: l.cpu.WordSize})
		}
	}
	// A 64-bit x86 runs 32-bit code too, in the lower halves of its registers.
	narrowed := cpu.Machine() == elf.EM_386
	slices.SortStableFunc(all, func(a, b register) int { return cmp.Compare(a.number, b.number) })
	l.byName = map[string]register{}
	found, offset := map[unwind.Reg]bool{}, 0
	for _, r := range all {
		r.offset, offset = offset, offset+r.size
		l.byName[r.name] = r
		if rest, ok := strings.CutPrefix(r.name, "r"); ok && narrowed && r.size == 8 {
			r.name, r.size = "e"+rest, 4
		}
		if role, ok := names.roles[r.name]; ok && r.size == l.cpu.WordSize && !found[role] {
			r.role, found[role] = role, true
			l.registers = append(l.registers, r)
		}
	}
	if !found[rolePC] || !found[l.cpu.SP] || !found[l.cpu.FP] {
		return nil, fmt.Errorf("its target is %s, and the ELF file is for %s", cmp.Or(d.architecture, "another CPU"), cpu.Name())
	}
	return l, nil
}

// ErrNoRegisters reports a thread that has gone, or that the stub cannot read.
var ErrNoRegisters = errors.New("the stub does not give the thread's registers")

// Registers returns those of a halted thread that one request gives. With system set, it also asks
// for the ones that lead out of an exception handler.
func (c *Client) Registers(thread string, system bool) (regs unwind.Registers, err error) {
	if !c.choose(thread) {
		return regs, ErrNoRegisters
	}
	all, hasPC := c.request("g"), false
	if isRefusal(all) {
		return regs, cmp.Or(c.err, ErrNoRegisters)
	}
	for _, r := range c.layout.registers {
		var digits []byte
		if 2*(r.offset+r.size) <= len(all) {
			digits = all[2*r.offset:]
		} else if system || r.role != roleExceptionPC {
			digits = c.request(fmt.Sprintf("p%x", r.number))
		}
		var word [8]byte
		if n, _ := hex.Decode(word[:], digits[:min(len(digits), 2*r.size)]); n < r.size {
			continue
		}
		switch value := binary.LittleEndian.Uint64(word[:]); r.role {
		case rolePC:
			regs.PC, hasPC = stack.ExactPC(value&^(c.layout.cpu.NonAddressBits&1)), true
		case roleExceptionPC:
			regs.ExceptionPC = value
		default:
			regs.Set(r.role, value)
		}
	}
	if _, hasSP := regs.Get(c.layout.cpu.SP); !hasPC || !hasSP {
		return regs, cmp.Or(c.err, ErrNoRegisters)
	}
	return regs, c.err
}

func (c *Client) choose(thread string) bool {
	if thread != "" && thread != c.selected {
		if reply := c.request("Hg" + thread); len(reply) > 0 && isRefusal(reply) {
			return false
		}
		c.selected = thread
	}
	return true
}

// SystemRegisters returns those of some names that the stub has.
func (c *Client) SystemRegisters(thread string, names ...string) map[string]uint64 {
	values := map[string]uint64{}
	for _, name := range names {
		var word [8]byte
		r, isDescribed := c.layout.byName[name]
		if !isDescribed || r.size > len(word) || !c.choose(thread) {
			continue
		}
		if digits := c.request(fmt.Sprintf("p%x", r.number)); len(digits) == 2*r.size {
			if _, err := hex.Decode(word[:], digits); err == nil {
				values[name] = binary.LittleEndian.Uint64(word[:])
			}
		}
	}
	return values
}
