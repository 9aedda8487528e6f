//go:build kernels

// Package arm64_test runs truestack on the JVM and Node in an emulated arm64 machine.
package arm64_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// initScript runs each line that the console gives it, and then prints its status.
const initScript = `#!/busybox sh
/busybox mkdir -p /applets /proc /sys /dev /tmp
/busybox --install -s /applets
export PATH=/applets HOME=/tmp
[ -e /lib ] || ln -s usr/lib /lib
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev; mount -t tmpfs none /tmp
stty raw -echo
ulimit -c unlimited
cd /tmp
echo "<status 0>"
while read -r line; do
	eval "$line" </dev/null
	echo "<status $?>"
done
`

// A guest is a running machine with a shell.
type guest struct {
	keyboard io.Writer
	screen   *bufio.Reader
}

// boot starts Debian's kernel. Its root holds a folder of the test's own, and an unpacked Debian
// system with no JDK but the one that is named.
func boot(t *testing.T, own, system, jdk string) *guest {
	t.Helper()
	build := exec.Command("go", "build", "-o", own, "./cmd/truestack")
	build.Dir = testprog.Root()
	build.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	testprog.Output(t, build)
	if err := os.WriteFile(filepath.Join(own, "init"), []byte(initScript), 0o755); err != nil {
		t.Fatal(err)
	}
	const pack = `cp "$(find . -path '*/bin/busybox')" "$1"
		find . \( -name jmods -o -name 'libnode*' -o -name 'java-*-arm64' ! -name "$2" \) -prune -o -print | cpio -o -H newc >"$0"
		cd "$1"; find . | cpio -o -H newc >>"$0"`
	initrd := filepath.Join(t.TempDir(), "initrd")
	testprog.Run(t, testprog.Tool(t, system), "sh", "-ec", pack, initrd, own, jdk)

	kernel, _ := filepath.Glob(testprog.Tool(t, "newer-arm64-linux") + "/boot/vmlinuz-*")
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Minute)
	t.Cleanup(cancel)
	// With icount the guest's clock counts instructions, so our load does not matter, and a sample can fall on any of them.
	options := strings.Fields("-M virt -cpu max,pauth-impdef=on,sve=off -icount shift=1,sleep=off -m 4096 -nodefaults -display none -serial stdio -no-reboot")
	options = append(options, "-kernel", kernel[0], "-initrd", initrd, "-append", "quiet loglevel=0 panic=-1 console=ttyAMA0")
	qemu := exec.CommandContext(ctx, testprog.Need(t, "qemu-system-aarch64"), options...)
	qemu.Stderr = os.Stderr
	keyboard, err := qemu.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	screen, err := qemu.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testprog.Start(t, qemu)
	g := &guest{keyboard, bufio.NewReader(screen)}
	g.answer(t, "booting")
	return g
}

func (g *guest) answer(t *testing.T, command string) string {
	t.Helper()
	var out strings.Builder
	for {
		line, err := g.screen.ReadString('\n')
		text, status, isLast := strings.Cut(line, "<status ")
		out.WriteString(text)
		if err != nil || isLast && status != "0>\n" {
			t.Fatalf("%s: %v, status %s%.6000s", command, err, status, &out)
		}
		if isLast {
			return out.String()
		}
	}
}

// run returns what a line of shell prints. The test fails if that does.
func (g *guest) run(t *testing.T, command string) string {
	t.Helper()
	if _, err := fmt.Fprintln(g.keyboard, command); err != nil {
		t.Fatal(err)
	}
	return g.answer(t, command)
}

// read returns a file. It is compressed on the way, since the console is slow.
func (g *guest) read(t *testing.T, path string) string {
	t.Helper()
	unpack := exec.Command("sh", "-c", "base64 -d | gunzip")
	unpack.Stdin = strings.NewReader(g.run(t, "gzip <"+path+" | base64"))
	return testprog.Output(t, unpack)
}

// truestack returns the standard output of a command, and logs its standard error.
func (g *guest) truestack(t *testing.T, args string) string {
	t.Helper()
	if stderr := g.run(t, "/truestack "+args+" >stdout 2>stderr; status=$?; cat stderr; [ $status = 0 ]"); stderr != "" {
		t.Log(stderr)
	}
	return g.read(t, "stdout")
}

// start runs a program until the test ends. The shell has its ID in $pid.
func (g *guest) start(t *testing.T, command string) {
	t.Helper()
	t.Cleanup(func() { g.run(t, "kill -KILL $pid 2>/dev/null; wait; rm -f core output") })
	g.run(t, ": >output; "+command+" >output 2>&1 & pid=$!")
}

// await starts a program, and returns what it prints before "ready".
func (g *guest) await(t *testing.T, command string) string {
	t.Helper()
	g.start(t, command)
	text, _, _ := strings.Cut(g.output(t, "^ready"), "ready\n")
	return text
}

// output returns what that program has printed, once a line matches a pattern.
func (g *guest) output(t *testing.T, pattern string) string {
	t.Helper()
	return g.run(t, fmt.Sprintf("until grep -q '%s' output || ! kill -0 $pid; do sleep 1; done; cat output; kill -0 $pid", pattern))
}

// dumps returns the threads of that program while it lives, and then those in the kernel's core of it.
func (g *guest) dumps(t *testing.T, flags string) map[string][]testprog.DumpedThread {
	t.Helper()
	dump := func(target string) []testprog.DumpedThread {
		return testprog.ParseDump(t, g.truestack(t, "dump --format json "+flags+" "+target)).Threads
	}
	live := dump("$pid")
	g.run(t, "kill -ABRT $pid; wait")
	return map[string][]testprog.DumpedThread{"live": live, "core": dump("core")}
}

// spin records a program that has had time to warm up, for longer and longer, until that many samples
// hold a run of frames. The program's last argument, which spin adds, is how many seconds it may run for.
func (g *guest) spin(t *testing.T, command string, samples int, run string, rare ...string) testprog.Folded {
	t.Helper()
	// The one CPU is slow, and samples are lost unless the recorder comes first.
	g.start(t, "(renice 19 0; exec "+command+" 600)")
	g.run(t, "sleep 3")
	enough := func(f testprog.Folded) bool {
		return testprog.HoldsAll(samples, run)(f) && testprog.HoldsAll(1, rare...)(f.Exact())
	}
	return testprog.Until(t, 3, enough, func(seconds float64) testprog.Folded {
		g.truestack(t, fmt.Sprintf("record --capture bpf -o a.folded -p $pid -d %.0fs", seconds))
		return testprog.ParseFolded(t, g.read(t, "a.folded"))
	})
}

// wantCallers wants each of some functions in the exact stacks, and never below any but its callers.
func wantCallers(t *testing.T, stacks testprog.Folded, callers map[string][]string) {
	t.Helper()
	seen := map[string]bool{}
	for stack, count := range stacks.Exact() {
		names := strings.Split(stack, ";")
		for i, name := range names[1:] {
			seen[name] = true
			if callers[name] != nil && !slices.Contains(callers[name], names[i]) && !strings.HasPrefix(names[i], "[unknown") {
				t.Errorf("in %d samples %s calls %s: %s", count, names[i], name, stack)
			}
		}
	}
	for name := range callers {
		if !seen[name] {
			t.Errorf("no sample holds %s:%v", name, stacks)
		}
	}
}
