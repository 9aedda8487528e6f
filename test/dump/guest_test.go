//go:build kernels

package dump_test

import (
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// dumpInGuest starts a program in a guest and dumps it twice. It returns the console, and the second dump.
func dumpInGuest(t *testing.T, g testprog.Guest, source, arguments string) (string, testprog.Dumped) {
	const dump = "/truestack dump --format json PID"
	root := g.NewRoot(t, "/prog "+arguments+" &", dump, dump)
	testprog.Run(t, "", "cp", compile(t, g.Compiler, source, "-static"), root+"/prog")
	console := g.Boot(t, g.Kernel(t), root, "")
	_, rest, _ := strings.Cut(console, "<2>")
	out, _, _ := strings.Cut(rest, "</2>")
	return console, testprog.ParseDump(t, out)
}

// Debian's kernel is the oldest that can show a sleeper's registers, and the only one here for arm64.
func TestDumpEndsNoWaitInGuest(t *testing.T) {
	for _, g := range testprog.Guests {
		t.Run(g.GOARCH, func(t *testing.T) {
			console, d := dumpInGuest(t, g, "waits.c", "all array 3600000 /dev/console")
			if !strings.Contains(console, "ready") || strings.Contains(console, "ended early") {
				t.Fatalf("the guest says:\n%.3000s", console)
			}
			testprog.Fold(d.Threads...).Want(t, kindsOfWait, "start_thread;waiter;wait_in;below_array;in_*")
		})
	}
}

// There a halted thread shows its system call in another way.
func TestDeadlocksInArm64Guest(t *testing.T) {
	_, d := dumpInGuest(t, testprog.ARM64Guest, "locks.c", "")
	if wrong := blameInC(48).differences(d, nil); wrong != "" {
		t.Error(wrong)
	}
}
