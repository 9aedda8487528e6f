package firmware_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// A coredump is one in binary, taken apart.
type coredump struct {
	header []byte
	blocks [][]byte
	word   int
}

func coredumpIn(log string) coredump {
	var data []byte
	for _, line := range regexp.MustCompile(`#CD:([0-9a-f]+)`).FindAllStringSubmatch(log, -1) {
		data, _ = hex.AppendDecode(data, []byte(line[1]))
	}
	c := coredump{header: data[:12], word: 1 << data[6] / 8}
	for data = data[12:]; len(data) > 0; {
		size := 5 + int(binary.LittleEndian.Uint16(data[3:]))
		switch data[0] {
		case 'F':
			size += 4 + c.word
		case 'M':
			size = 3 + 2*c.word + int(c.wordAt(data[3+c.word:])-c.wordAt(data[3:]))
		}
		c.blocks, data = append(c.blocks, data[:size]), data[size:]
	}
	return c
}

func (c coredump) wordAt(data []byte) uint64 {
	return binary.LittleEndian.Uint64(append(slices.Clone(data[:c.word]), 0, 0, 0, 0))
}

func (c coredump) binary() []byte { return slices.Concat(c.header, slices.Concat(c.blocks...)) }

func (c coredump) inPartition(writeSize int) []byte {
	data := c.binary()
	var sum uint16
	for _, b := range data {
		sum += uint16(b)
	}
	header := append([]byte("CD\x01\x00"), binary.LittleEndian.AppendUint64(nil, uint64(len(data)))[:c.word]...)
	header = append(header, 0, 0, byte(sum), byte(sum>>8), 0, 0, 0, 0)
	erased := bytes.Repeat([]byte{0xff}, 8192)
	return slices.Concat(header, erased[:(writeSize-len(header)%writeSize)%writeSize], data, erased)
}

func (c coredump) pretty(target string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "uart:~$ coredump print pretty\n**** Zephyr Coredump ****\n\tVersion 2\n\tTarget: %s\n\tPointer size: %d\n", target, 8*c.word)
	fmt.Fprintf(&out, "\tFlag: 0\n\tReason: 0\n\tSize of the coredump: %d\n\n", len(c.binary()))
	for _, block := range c.blocks {
		data, place := block[5:], ""
		if block[0] == 'M' {
			data, place = block[3+2*c.word:], fmt.Sprintf("\tStarts at %#x ends at %#x\n", c.wordAt(block[3:]), c.wordAt(block[3+c.word:]))
		}
		name := map[byte]string{'A': "Arch", 'T': "Thread", 'M': "Memory"}[block[0]]
		fmt.Fprintf(&out, "-> %s coredump header found\n\tVersion %d\n\tSize %d\n%sData:\n#CD:BEGIN#\n", name, block[1], len(data), place)
		for line := range slices.Chunk(data, 32) {
			fmt.Fprintf(&out, "#CD:%x\n", line)
		}
		out.WriteString("#CD:END#\n\n")
	}
	return strings.ReplaceAll(out.String()+"Stored coredump printed\nuart:~$ ", "\n", "\r\n")
}

func dumpOf[Text string | []byte](t *testing.T, firmware testprog.Firmware, contents Text) testprog.Dumped {
	t.Helper()
	return testprog.Dump(t, testprog.WriteFile(t, "dump", string(contents)), "--elf", firmware.ELF)
}

func TestEachFormOfACoredumpGivesTheSameStacks(t *testing.T) {
	for name, target := range map[string]string{"cortex-m": "ARM Cortex-m", "riscv64": "Risc V"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			firmware := testprog.BoardNamed(name).Build(t, "crash.c", "-O2")
			c := coredumpIn(testprog.ReadFile(t, firmware.Capture(t)))
			plain := dumpOf(t, firmware, c.binary())
			checkThreads(t, plain)

			unknown, extended := []byte("X\x01\x00\x03\x00abc"), c
			extended.blocks = slices.Concat(c.blocks[:4], [][]byte{unknown, unknown}, c.blocks[4:], [][]byte{unknown})
			for form, contents := range map[string][]byte{
				"pretty": []byte(c.pretty(target)), "unknown blocks": extended.binary(),
				"partition": c.inPartition(4), "padded partition": c.inPartition(512),
				"checksum": binary.LittleEndian.AppendUint32(append(c.binary(), 'C', 1, 0), crc32.ChecksumIEEE(c.binary())),
			} {
				if d := dumpOf(t, firmware, contents); fmt.Sprint(d) != fmt.Sprint(plain) {
					t.Errorf("%s gives %v%v", form, d.Notes, testprog.Fold(d.Threads...))
				}
			}

			flipped, lines := c.inPartition(4), strings.SplitAfter(c.pretty(target), "\n")
			flipped[len(c.binary())/2] ^= 1
			for note, contents := range map[string]string{
				"checksum":  string(flipped),
				"ends":      string(c.inPartition(4)[:1000]),
				"not whole": strings.Join(slices.Delete(lines, len(lines)-10, len(lines)-9), ""),
				"damaged":   string(slices.Delete(c.binary(), 2000, 2032)),
			} {
				if d := dumpOf(t, firmware, contents); !strings.Contains(fmt.Sprint(d.Notes), note) {
					t.Errorf("want a note with %q, got %q", note, d.Notes)
				}
			}
			testprog.Refuse(t, "no coredump after that", "dump", testprog.WriteFile(t, "dump", string(c.inPartition(8192))), "--elf", firmware.ELF)
			if name == "cortex-m" {
				checkFaultTexts(t, firmware, c, plain.Threads[0].Frames[0].PC)
			}
		})
	}
}

// checkFaultTexts has the lines that Zephyr prints for Cortex-M's fault registers, which it then clears.
func checkFaultTexts(t *testing.T, firmware testprog.Firmware, c coredump, pc string) {
	const bus = "E: ***** BUS FAULT *****\nE:   Precise data bus error\nE:   BFAR Address: 0x70000008\n"
	at := func(pc string) string { return "E: Faulting instruction address (r15/pc): " + pc + "\n" }
	for text, want := range map[string]string{
		bus + at(pc): "BusFault: precise data bus error 0x70000008",
		"***** HARD FAULT *****\n  Fault escalation (see below)\n***** MPU FAULT *****\n  Data Access Violation\n  MMFAR Address: 0x10\n" + at(pc): "HardFault: MemManage: data access violation 0x10",
		"***** BUS FAULT *****\n  Imprecise data bus error\n" + at(pc):                                                                             "BusFault: imprecise data bus error (the pc is past its cause) ",
		bus + at("0x10") + "***** USAGE FAULT *****\n  Stack overflow (context area not valid)\n" + at(pc):                                         "UsageFault: stack pointer past its limit ",
		// These are of an earlier error.
		bus + at("0x10"): " ", bus + at("0x10") + at(pc): " ",
	} {
		fault := dumpOf(t, firmware, fmt.Sprintf("%s#CD:BEGIN#\n#CD:%x\n#CD:END#\n", text, c.binary())).Threads[0].Fault
		if got := fault.Cause + " " + fault.Address; got != want {
			t.Errorf("got %q, want %q from:\n%s", got, want, text)
		}
	}
	stored := c.binary()
	stored[8] = 30 // K_ERR_ARM_USAGE_DIV_0
	if fault := dumpOf(t, firmware, stored).Threads[0].Fault; fault.Cause != "UsageFault: division by zero" || fault.PC != pc {
		t.Errorf("the reason alone gives %+v", fault)
	}
}

func TestCrashOnAnotherCPU(t *testing.T) {
	t.Parallel()
	firmware := testprog.BoardNamed("arm64").Build(t, "crash.c", "-O2", "-DSMP")
	log := testprog.ReadFile(t, firmware.Capture(t))
	c := coredumpIn(log)
	stacksOf := func(d testprog.Dumped) map[string]string {
		stacks := map[string]string{}
		for _, thread := range d.Threads {
			stacks[thread.Name] = thread.State + " " + slices.Collect(maps.Keys(testprog.Fold(thread)))[0]
		}
		return stacks
	}
	want := map[string]string{
		"parser": "running z_thread_entry;parser_main;parse;parse_header;read_field",
		"logger": "running z_thread_entry;logger_main;flush;flush;thread_switch",
		"sensor": "pending z_thread_entry;sensor_main;wait_for_data;thread_switch",
	}
	if d := dumpOf(t, firmware, c.binary()); !maps.Equal(stacksOf(d), want) || len(d.Notes) > 0 {
		t.Errorf("got %q and %q", stacksOf(d), d.Notes)
	}
	// Unless the other CPU was frozen, its thread has no stack that could be trusted.
	c.blocks = slices.DeleteFunc(c.blocks, func(block []byte) bool { return block[0] == 'F' })
	want["logger"] = "running [truncated: memory-missing]"
	if got := stacksOf(dumpOf(t, firmware, c.binary())); !maps.Equal(got, want) {
		t.Errorf("with no frozen CPU, got %q", got)
	}
}

func TestCortexMThreadsThatUseSwitch(t *testing.T) {
	for _, flags := range [][]string{{"-O2", "-DUSE_SWITCH=0"}, {"-O2", "-DUSE_SWITCH=1", framePointers}} {
		t.Run(flags[1], func(t *testing.T) {
			t.Parallel()
			firmware := testprog.BoardNamed("cortex-m").Build(t, "crash.c", flags...)
			console := firmware.Capture(t)
			d := testprog.Dump(t, console, "--elf", firmware.ELF)
			checkThreads(t, d)
			// Analysis would hide a stack pointer that is off by the saved r7.
			if caller := d.Threads[1].Frames[1]; caller.Via != "table" {
				t.Errorf("the switch's caller is %+v", caller)
			}

			// With xPSR last, as an exception's frame has it, the registers are not where we would read them.
			data, xpsr := coredumpIn(testprog.ReadFile(t, console)).binary(), []byte{0, 0, 0, 1}
			for at := 0; at+64 <= len(data); at++ {
				if frame := data[at : at+64]; bytes.HasPrefix(frame, xpsr) && frame[60]&1 == 1 && frame[63] == 0 {
					copy(frame, slices.Concat(frame[20:52], frame[4:20], frame[52:], xpsr))
					at += len(frame) - 1
				}
			}
			for _, thread := range dumpOf(t, firmware, data).Threads[1:] {
				if len(thread.Frames) > 0 {
					t.Errorf("another layout gives %v", testprog.Fold(thread))
				}
			}
		})
	}
}
