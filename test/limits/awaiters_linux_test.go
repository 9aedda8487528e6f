package limits_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// wantWholeThenCut dumps a script that blocks under a chain of awaits, whose length is its argument.
func wantWholeThenCut(t *testing.T, interpreter, script string, within, past int) {
	dump := func(length int) testprog.Folded {
		return testprog.Fold(testprog.Dump(t, "--view", "async", start(t, interpreter, script, fmt.Sprint(length))).Threads...).With("block")
	}
	dump(within).Want(t, 1, "top;*;"+strings.Repeat("link;[async];", within)+"link;block")
	cut := dump(past)
	if cut.With("^;[truncated: depth-limit];*;link;block").Total() != 1 {
		t.Errorf("want it marked:%.300v", cut)
	}
	cut.WantNone(t, "top")
}

func TestLongChainOfAsyncioTasks(t *testing.T) {
	const script = `import asyncio, sys, time
def block():
    print("ready", flush=True)
    time.sleep(600)
async def link(left):
    if left == 0:
        block()
    await asyncio.create_task(link(left - 1))
async def top():
    await asyncio.create_task(link(int(sys.argv[1])))
asyncio.run(top())
`
	wantWholeThenCut(t, testprog.Tool(t, "python3.14/bin/python"), testprog.WriteFile(t, "chain.py", script), 120, 130)
}

func TestLongChainOfCoroutinesInOneTask(t *testing.T) {
	const script = `import asyncio, sys, time
sys.setrecursionlimit(2000)
async def block():
    print("ready", flush=True)
    time.sleep(600)
async def link(left):
    await (link(left - 1) if left > 1 else asyncio.create_task(block()))
asyncio.run(link(int(sys.argv[1])))
`
	python, path := testprog.Tool(t, "python3.14/bin/python"), testprog.WriteFile(t, "chain.py", script)
	dump := func(length int) (awaited, awaiting testprog.Folded) {
		d := testprog.Dump(t, "--view", "async", start(t, python, path, fmt.Sprint(length)))
		return testprog.Fold(d.Threads...).With("block"), testprog.Fold(d.Tasks...)
	}
	whole := "^;" + strings.Repeat("link;", 1024)
	awaited, awaiting := dump(1024)
	awaited.Want(t, 1, whole+"[async];block")
	awaiting.Want(t, 1, whole+"$")
	awaited, awaiting = dump(1025)
	for _, cut := range []testprog.Folded{awaited, awaiting} {
		if cut.With("^;[truncated: memory-missing]").Total() != 1 {
			t.Errorf("want it marked:%.300v", cut)
		}
	}
}

func TestLongChainOfPromises(t *testing.T) {
	const script = `function block() {
		require("fs").writeSync(1, "ready\n");
		Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
	}
	async function link(left) {
		await new Promise(setImmediate);
		if (left === 0) block();
		await link(left - 1);
	}
	async function top() { await link(Number(process.argv[2])); }
	top();`
	wantWholeThenCut(t, testprog.Need(t, "node"), testprog.WriteFile(t, "chain.js", script), 300, 400)
}
