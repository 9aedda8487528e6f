//go:build kernels

package dump_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

var guests = map[string]struct{ compiler, qemu, console string }{
	"amd64": {"gcc", "qemu-system-x86_64 -cpu max", "ttyS0"},
	"arm64": {"aarch64-linux-gnu-gcc", "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on", "ttyAMA0"},
}

// dumpInGuest starts a program in a guest and dumps it twice. It returns the console, and the second dump.
func dumpInGuest(t *testing.T, goarch, source, arguments string) (string, testprog.Dumped) {
	g := guests[goarch]
	kernel, _ := filepath.Glob(testprog.Tool(t, "linux-"+goarch) + "/boot/vmlinuz-*")
	root := t.TempDir()
	for name, source := range map[string]string{"truestack": "./cmd/truestack", "init": testprog.Testdata("guest", "main.go")} {
		cmd := exec.Command("go", "build", "-o", filepath.Join(root, name), source)
		cmd.Dir, cmd.Env = testprog.Root(), append(os.Environ(), "GOARCH="+goarch, "CGO_ENABLED=0")
		testprog.Output(t, cmd)
	}
	const dump = "/truestack dump --format json PID"
	commands := testprog.WriteFile(t, "commands", "/prog "+arguments+" &\n"+dump+"\n"+dump)
	testprog.Run(t, "", "cp", compile(t, g.compiler, source, "-static"), root+"/prog")
	testprog.Run(t, "", "cp", commands, root)
	initrd := testprog.WriteFile(t, "initrd", testprog.Run(t, root, "sh", "-c", "find . | cpio -o -H newc"))
	qemu := strings.Fields("10m " + g.qemu + " -m 1024 -nodefaults -display none -serial stdio -no-reboot")
	console := testprog.Run(t, "", "timeout", append(qemu, "-kernel", kernel[0], "-initrd", initrd, "-append", "quiet no_timer_check panic=-1 console="+g.console)...)
	_, rest, _ := strings.Cut(console, "<2>")
	out, _, _ := strings.Cut(rest, "</2>")
	return console, testprog.ParseDump(t, out)
}

// Debian's kernel is the oldest that can show a sleeper's registers, and the only one here for arm64.
func TestDumpEndsNoWaitInGuest(t *testing.T) {
	for goarch := range guests {
		t.Run(goarch, func(t *testing.T) {
			console, d := dumpInGuest(t, goarch, "waits.c", "all array 3600000 /dev/console")
			if !strings.Contains(console, "ready") || strings.Contains(console, "ended early") {
				t.Fatalf("the guest says:\n%.3000s", console)
			}
			testprog.Fold(d.Threads...).Want(t, kindsOfWait, "start_thread;waiter;wait_in;below_array;in_*")
		})
	}
}

// There a halted thread shows its system call in another way.
func TestDeadlocksInArm64Guest(t *testing.T) {
	_, d := dumpInGuest(t, "arm64", "locks.c", "")
	if wrong := blameInC(48).differences(d, nil); wrong != "" {
		t.Error(wrong)
	}
}
