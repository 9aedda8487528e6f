package testprog

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A Board is a CPU that the programs in testdata/firmware run on, and the QEMU machine that has it.
type Board struct {
	Name       string
	compiler   string
	flags      string
	folder     string
	code, data uint64
	qemu       string
	target     string // as Clang spells it
	useClang   bool
}

const (
	x86Flags   = "-mno-red-zone -mgeneral-regs-only -fcf-protection=none"
	x86Machine = " -M microvm,acpi=off,rtc=off,pic=on,pit=on"
)

// Boards has one board for each CPU.
var Boards = []Board{
	{Name: "x86-64", compiler: "gcc", target: "x86_64-linux-gnu", flags: "-m64 " + x86Flags,
		folder: "x86", code: 0x100000, data: 0x140000, qemu: "qemu-system-x86_64" + x86Machine},
	{Name: "x86", compiler: "gcc", target: "i686-linux-gnu", flags: "-m32 " + x86Flags,
		folder: "x86", code: 0x100000, data: 0x140000, qemu: "qemu-system-i386" + x86Machine},
	{Name: "riscv64", compiler: "riscv64-unknown-elf-gcc", target: "riscv64-none-elf", flags: "-march=rv64imac -mabi=lp64 -mcmodel=medany",
		folder: "riscv", code: 0x80000000, data: 0x80040000, qemu: "qemu-system-riscv64 -M virt -bios none"},
	{Name: "riscv32", compiler: "riscv64-unknown-elf-gcc", target: "riscv32-none-elf", flags: "-march=rv32imac -mabi=ilp32",
		folder: "riscv", code: 0x80000000, data: 0x80040000, qemu: "qemu-system-riscv32 -M virt -bios none"},
	{Name: "arm64", compiler: "aarch64-linux-gnu-gcc", target: "aarch64-none-elf", flags: "-march=armv8.3-a -mgeneral-regs-only -mstrict-align",
		folder: "arm64", code: 0x40200000, data: 0x40240000, qemu: "qemu-system-aarch64 -M virt,gic-version=2 -cpu max,pauth-impdef=on"},
	{Name: "cortex-m", compiler: "arm-none-eabi-gcc", target: "arm-none-eabi", flags: "-mcpu=cortex-m3 -mthumb -mfloat-abi=soft -funwind-tables",
		folder: "cortexm", data: 0x20000000, qemu: "qemu-system-arm -M mps2-an386"},
}

// WithClang returns the board with Clang and LLD in place of GCC.
func (b Board) WithClang() Board {
	b.useClang = true
	return b
}

// BoardNamed returns one of Boards.
func BoardNamed(name string) Board {
	return Boards[slices.IndexFunc(Boards, func(b Board) bool { return b.Name == name })]
}

// Firmware is a built image.
type Firmware struct {
	Board Board
	ELF   string
}

// Build builds a program of testdata/firmware, such as "shapes.c", with -g and then the given flags.
// As in a Zephyr build, call frame information goes to .debug_frame; Cortex-M has .ARM.exidx too.
func (b Board) Build(t testing.TB, program string, flags ...string) Firmware {
	t.Helper()
	args := strings.Fields("-g -Wall -Werror -ffreestanding -nostdlib -static -fno-pie -no-pie -fno-stack-protector " +
		"-fno-asynchronous-unwind-tables -fno-unwind-tables -Wl,--build-id,-z,noexecstack " + b.flags)
	args = append(args, fmt.Sprintf("-Wl,--defsym=CODE_BASE=%#x,--defsym=DATA_BASE=%#x", b.code, b.data), "-T")
	for _, file := range []string{"image.ld", b.folder + "/start.S", b.folder + "/cpu.c", "kernel.c", "perf.c", "fatal.c", program} {
		args = append(args, Testdata("firmware", file))
	}
	compiler := b.compiler
	if b.useClang {
		compiler = "clang-19"
		args = append(args, "--target="+b.target, "--ld-path="+Need(t, "ld.lld-19"), "-Wno-unused-command-line-argument")
	} else {
		args = append(args, "-Wl,--no-warn-rwx-segments")
	}
	args = append(args, flags...)
	if !strings.HasPrefix(b.Name, "x86") {
		args = append(args, strings.TrimSpace(Run(t, "", b.compiler, b.libgccQuery(flags)...)))
	}
	return Firmware{b, Compile(t, compiler, args...)}
}

// libgccQuery asks GCC for its helpers, which Clang's code calls too.
func (b Board) libgccQuery(flags []string) []string {
	return slices.Concat(strings.Fields(b.flags), flags, []string{"-print-libgcc-file-name"})
}

// Without returns a copy that lacks the sections that match the patterns, such as ".debug_*".
func (f Firmware) Without(t testing.TB, patterns ...string) Firmware {
	t.Helper()
	args := []string{f.ELF}
	for _, pattern := range patterns {
		args = append(args, "--remove-section", pattern)
	}
	f.ELF = filepath.Join(TempDir(t), "prog")
	Run(t, "", strings.TrimSuffix(f.Board.compiler, "gcc")+"objcopy", append(args, f.ELF)...)
	return f
}

// WithoutTables returns a copy that has symbols, and no unwind tables or debug data.
func (f Firmware) WithoutTables(t testing.TB) Firmware {
	t.Helper()
	return f.Without(t, ".debug_*", ".eh_frame*", ".ARM.ex*")
}

// A Machine is firmware running in QEMU, which ends with the test.
type Machine struct {
	Stub    string // HOST:PORT of its GDB stub, on loopback
	Console string // the file that its serial port writes
	Process *os.Process
}

// BootHalted starts a machine that waits at reset for its GDB stub's client.
func (f Firmware) BootHalted(t testing.TB) *Machine {
	t.Helper()
	return f.Boot(t, "-S")
}

// Boot starts a machine, with further arguments for QEMU.
func (f Firmware) Boot(t testing.TB, extra ...string) *Machine {
	t.Helper()
	// QEMU inherits the listening socket, so nothing else can take the port first.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	m := &Machine{Stub: listener.Addr().String(), Console: filepath.Join(TempDir(t), "console.log")}
	args := append(strings.Fields(f.Board.qemu), "-nodefaults", "-display", "none", "-no-reboot", "-kernel", f.ELF,
		"-serial", "file:"+m.Console, "-chardev", "socket,id=stub,fd=3,server=on,wait=off,nodelay=on", "-gdb", "chardev:stub")
	cmd := exec.Command(Need(t, args[0]), append(args[1:], extra...)...)
	var stderr bytes.Buffer
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, &stderr
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%v\n%s", cmd.Args, &stderr)
		}
	})
	Start(t, cmd)
	m.Process = cmd.Process
	return m
}

// Await waits until the console has shown some text.
func (m *Machine) Await(t testing.TB, text string) {
	t.Helper()
	var shown []byte
	for deadline := time.Now().Add(40 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		shown, _ = os.ReadFile(m.Console)
		if bytes.Contains(shown, []byte(text)) {
			return
		}
	}
	t.Fatalf("the console never showed %q; it ends with:\n%s", text, shown[max(0, len(shown)-500):])
}

// Capture runs the firmware until it halts, and returns the file that holds its console's output.
// Time is counted in instructions, so an interrupt can come before any of them and runs repeat.
func (f Firmware) Capture(t testing.TB) string {
	t.Helper()
	m := f.Boot(t, "-icount", "shift=0,sleep=off")
	m.Await(t, "Halting system\r\n")
	_ = m.Process.Kill()
	return m.Console
}
