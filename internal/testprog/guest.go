package testprog

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Guest is a kind of machine that QEMU boots Linux on.
type Guest struct{ GOARCH, Compiler, qemu, console string }

// The guests.
var (
	AMD64Guest = Guest{"amd64", "gcc", "qemu-system-x86_64 -cpu max", "ttyS0"}
	ARM64Guest = Guest{"arm64", "aarch64-linux-gnu-gcc", "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on", "ttyAMA0"}
	Guests     = []Guest{AMD64Guest, ARM64Guest}
)

// Kernel returns Debian's.
func (g Guest) Kernel(t testing.TB) string {
	kernels, _ := filepath.Glob(Tool(t, "linux-"+g.GOARCH) + "/boot/vmlinuz-*")
	return kernels[0]
}

// NewRoot returns a root folder with truestack, and an init that runs the commands.
func (g Guest) NewRoot(t testing.TB, commands ...string) string {
	root := t.TempDir()
	g.BuildGo(t, filepath.Join(root, "truestack"), Root(), "0", "./cmd/truestack")
	g.BuildGo(t, filepath.Join(root, "init"), Testdata("guest"), "0", "main.go")
	Run(t, "", "cp", WriteFile(t, "commands", strings.Join(commands, "\n")), root)
	return root
}

// BuildGo builds a program for the guest. Cgo is the value of CGO_ENABLED.
func (g Guest) BuildGo(t testing.TB, out, dir, cgo string, args ...string) {
	cmd := exec.Command("go", append([]string{"build", "-o", out}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOARCH="+g.GOARCH, "CGO_ENABLED="+cgo, "CC="+Need(t, g.Compiler))
	Output(t, cmd)
}

// Boot runs a guest with the given root folder until it ends, and returns what its console showed.
func (g Guest) Boot(t testing.TB, kernel, root, parameters string, options ...string) string {
	t.Helper()
	t.Log(filepath.Base(kernel))
	initrd := WriteFile(t, "initrd", Run(t, root, "sh", "-c", "find . | cpio -o -H newc"))
	qemu := append(strings.Fields(g.qemu+" -m 1024 -nodefaults -display none -serial stdio -no-reboot"), options...)
	Need(t, qemu[0])
	qemu = append(qemu, "-kernel", kernel, "-initrd", initrd, "-append", "quiet no_timer_check panic=-1 console="+g.console+" "+parameters)
	return strings.ReplaceAll(Run(t, "", "timeout", append([]string{"20m"}, qemu...)...), "\r", "")
}
