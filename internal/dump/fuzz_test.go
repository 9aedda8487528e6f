//go:build linux && amd64

package dump

import (
	"cmp"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture/core"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

// coreOf returns the core file of a program that has said that it is ready.
func coreOf(f *testing.F, command ...string) []byte {
	cmd := exec.Command(command[0], command[1:]...)
	testprog.Await(f, cmd)
	return mapFile(f, testprog.Gcore(f, strconv.Itoa(cmd.Process.Pid)))
}

func mapFile(t testing.TB, path string) []byte {
	file, err := mapped.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file.Data
}

func openCore(t testing.TB, data []byte, options objfile.Options) (*core.Core, *objfile.Modules, *coreFiles) {
	c, err := core.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	modules := objfile.NewModules(c.Machine.CPU, options)
	files := newCoreFiles(c, modules, Options{})
	t.Cleanup(func() {
		files.close()
		modules.Close()
	})
	if err := files.list(); err != nil {
		t.Fatal(err)
	}
	return c, modules, files
}

// A patch is four bytes that say where, one that says how many bytes, and eight of those.
const patchSize = 13

func addPatches(f *testing.F) {
	random := rand.NewChaCha8([32]byte{})
	for count := range 8 {
		patches := make([]byte, count*count*patchSize)
		_, _ = random.Read(patches) // it cannot fail
		f.Add(patches)
	}
}

func eachPatch(patches []byte, apply func(where int, data []byte)) {
	for ; len(patches) >= patchSize; patches = patches[patchSize:] {
		apply(int(binary.LittleEndian.Uint32(patches)), patches[5:6+patches[4]%8])
	}
}

// FuzzCore damages the headers and notes of a core file, which gcore puts at its two ends, and cuts it.
func FuzzCore(f *testing.F) {
	whole := coreOf(f, testprog.Compile(f, "gcc", "-O2", "-pthread", testprog.Testdata("dump", "threads.c")), "wait", "0")
	addPatches(f)
	f.Fuzz(func(t *testing.T, patches []byte) {
		const head, tail = 2 << 10, 32 << 10
		data := append([]byte(nil), whole[:len(whole)-len(patches)%patchSize*997]...)
		eachPatch(patches, func(where int, patch []byte) {
			copy(data[[2]int{where / 2 % head, len(data) - 1 - where/2%tail}[where%2]:], patch)
		})
		if p, err := dumpCore(data, Options{Modules: objfile.Options{NoSymbols: true}}); (err != nil || len(p.Threads) != 1) && len(patches) == 0 {
			t.Errorf("the whole core gives %+v, %v", p, err)
		}
	})
}

func FuzzZephyrCoredump(f *testing.F) {
	var programs []string
	for i, name := range []string{"cortex-m", "riscv32", "x86-64"} {
		firmware := testprog.BoardNamed(name).Build(f, "crash.c", "-O2")
		programs = append(programs, firmware.ELF)
		f.Add(uint8(i), []byte(testprog.ReadFile(f, firmware.Capture(f))))
	}
	f.Fuzz(func(t *testing.T, program uint8, log []byte) {
		if p, err := dumpZephyr(log, Options{ELF: programs[int(program)%len(programs)]}); err == nil && len(p.Threads) == 0 {
			t.Error("no thread, and no error")
		}
	})
}

// damaged is memory in which some bytes are changed. Until then it notes what is read.
type damaged struct {
	io.ReaderAt
	read    []int64
	patches map[int64][]byte
}

func (d *damaged) ReadAt(data []byte, addr int64) (int, error) {
	n, err := d.ReaderAt.ReadAt(data, addr)
	for offset := 0; d.patches == nil && offset < min(n, 512); offset += 4 {
		d.read = append(d.read, addr+int64(offset))
	}
	for at, patch := range d.patches {
		if addr <= at && at < addr+int64(n) {
			copy(data[at-addr:n], patch)
		}
	}
	return n, err
}

// fuzzRuntime changes bytes that the runtime's reader depends on.
func fuzzRuntime(f *testing.F, function string, command ...string) {
	c, modules, files := openCore(f, coreOf(f, command...), objfile.Options{})
	memory := &damaged{ReaderAt: &files.memory}
	finds := func() (found bool) {
		space := process.NewSpace(modules, 0, memory)
		defer space.Clear(0)
		t := target{cpu: c.Machine.CPU, stopped: c.Threads}
		t.readCore(c, files, space)
		for _, thread := range t.resolve(stack.Filter{}).Threads {
			for _, frame := range thread.Stack.Frames {
				found = found || strings.Contains(frame.Function, function)
			}
		}
		return found
	}
	if !finds() {
		f.Fatalf("no frame of %s in the whole core", function)
	}
	addPatches(f)
	f.Fuzz(func(_ *testing.T, patches []byte) {
		memory.patches = map[int64][]byte{}
		eachPatch(patches, func(where int, patch []byte) { memory.patches[memory.read[where%len(memory.read)]] = patch })
		finds()
	})
}

func FuzzV8(f *testing.F) {
	fuzzRuntime(f, "cold", testprog.Need(f, "node"), testprog.Testdata("node", "blocked.js"))
}

func FuzzHotSpot(f *testing.F) {
	fuzzRuntime(f, "Blocked.pause", append(testprog.JVM(f, testprog.Need(f, "java")), "Blocked")...)
}

func FuzzHotSpotLocks(f *testing.F) {
	fuzzRuntime(f, "Locks.holding", append(testprog.JVM(f, testprog.Need(f, "java")), "Locks")...)
}

// FuzzLocks changes the locks that threads wait for.
func FuzzLocks(f *testing.F) {
	fuzzRuntime(f, "pthread_", testprog.Compile(f, "gcc", "-O2", "-pthread", testprog.Testdata("dump", "locks.c")))
}

func FuzzPython(f *testing.F) {
	library := testprog.Compile(f, "gcc", "-O2", "-shared", "-fPIC", testprog.Testdata("python", "calls.c"))
	python := cmp.Or(os.Getenv("TRUESTACK_FUZZ_PYTHON"), "/usr/bin/python3")
	fuzzRuntime(f, "Sleeper.rest", testprog.Need(f, python), testprog.Testdata("python", "blocked.py"), library)
}
