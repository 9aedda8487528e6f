//go:build linux && amd64

package dump

import (
	"encoding/binary"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture/core"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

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
