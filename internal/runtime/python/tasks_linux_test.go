package python

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// attach runs a script in Debian's interpreter, which is one file at a fixed address.
func attach(t *testing.T, script string) *interpreter {
	t.Helper()
	cmd := exec.Command(testprog.Need(t, "/usr/bin/python3"), "-c", script)
	testprog.Await(t, cmd)
	file, err := elf.Open(cmd.Path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	memory, err := os.Open(fmt.Sprint("/proc/", cmd.Process.Pid, "/mem"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { memory.Close() })
	b, err := readBuild(vm.File{CPU: cpus.Native(), ELF: file})
	if err != nil {
		t.Fatal(err)
	}
	return b.Attach(&vm.Target{Memory: memory}, vm.Mapped{}).(*interpreter)
}

func TestFramesOfTasksPastTheLimitAreLeftOut(t *testing.T) {
	// Ten tasks have three frames each.
	i := attach(t, `import asyncio, time
async def link(left):
    await (link(left - 1) if left > 1 else asyncio.Future())
async def main():
    tasks = [asyncio.create_task(link(3)) for _ in range(10)]
    await asyncio.sleep(0)
    print("ready", flush=True)
    time.sleep(600)
asyncio.run(main())
`)
	if tasks, err := i.WalkTasks(nil); len(tasks) != 10 || err != nil {
		t.Fatalf("within the limit it gives %d tasks and %v", len(tasks), err)
	}
	if tasks, err := i.walkTasks(12); len(tasks) != 4 || !errors.Is(err, errTooManyTasks) {
		t.Errorf("12 frames give %d tasks and %v", len(tasks), err)
	}
}
