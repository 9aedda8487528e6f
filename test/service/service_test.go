//go:build kernels

// Package service_test installs the Debian package in a guest with Debian's kernel and systemd, and runs its unit.
package service_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// boot returns what each step of testdata/service/check.sh has printed.
func boot(t *testing.T) map[string]string {
	debian, work := testprog.Tool(t, "systemd-amd64"), t.TempDir()
	build := exec.Command(filepath.Join(testprog.Root(), "packaging", "dist.sh"), work, "amd64")
	build.Env = append(os.Environ(), "VERSION=1")
	testprog.Output(t, build)
	testprog.Need(t, "cpio")
	testprog.Run(t, work, "sh", "-ec", `
		cp -a "$1" root
		mv root/boot/vmlinuz-* kernel
		rm -r root/boot root/usr/share/doc root/usr/share/locale root/usr/share/man
		cp -r "$2" root/check
		mv root/check/init root
		cp "$3" root/check/busy
		mv truestack_1_amd64.deb root/check/truestack.deb
		cd root && find . | cpio -o -H newc -R 0:0 >../initrd`, "sh", debian, testprog.Testdata("service"), testprog.Busy(t, "-static"))
	qemu := strings.Fields("20m " + testprog.Need(t, "qemu-system-x86_64") + " -accel tcg -cpu max -m 1536 -nodefaults -display none -no-reboot" +
		" -serial file:console -serial file:results -kernel kernel -initrd initrd -append")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(testprog.ReadFile(t, work+"/console"), testprog.ReadFile(t, work+"/results"))
		}
	})
	testprog.Run(t, work, "timeout", append(qemu, "quiet no_timer_check panic=-1 console=ttyS0")...)
	steps := map[string]string{}
	for step := range strings.SplitSeq(strings.ReplaceAll(testprog.ReadFile(t, work+"/results"), "\r", ""), "\n== ") {
		name, output, _ := strings.Cut(step, "\n")
		steps[name] = output
	}
	return steps
}

func TestUnitOnStockDebian(t *testing.T) {
	const remedy = "kernel.perf_event_paranoid is 3, at which CAP_PERFMON is not enough; run as root with CAP_SYS_ADMIN, " +
		"or lower it with 'sudo sysctl kernel.perf_event_paranoid=2'"
	steps := boot(t)
	for _, c := range []struct{ step, want string }{
		{"paranoid", "3\n"},
		{"stock", "msg=sampling"},
		{"push", "connection refused"},
		{"lesser", remedy},
		{"doctor-with-bpf", remedy},
		{"record-as-nobody", remedy},
		{"lowered-doctor", "yes  record whole stacks with eBPF"},
		{"lowered-doctor", "a uprobe needs root with CAP_SYS_ADMIN"},
	} {
		if !strings.Contains(steps[c.step], c.want) {
			t.Errorf("the step %s does not say %q", c.step, c.want)
		}
	}
	for _, step := range []string{"stock-stacks", "lowered-stacks"} {
		stacks := testprog.ParseFolded(t, steps[step])
		stacks.With("descend").WantShare(t, "^;_start;*;main;descend;leaf", 0.9)
		if stacks.With("descend").Total() < 50 || stacks.With("do_syscall_64*").Total() == 0 {
			t.Errorf("%s has too few samples of the program, or no names in the kernel:%v", step, stacks)
		}
	}
	t.Log(steps["stock"])
}
