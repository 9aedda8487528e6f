"""Reads the clock below twenty different functions, and prints the share of its time in which it did not run."""
import sys
import time


def watch():
    clock, stolen = time.perf_counter_ns, 0
    time.sleep(0.5)
    start = last = clock()
    end = start + int(float(sys.argv[-1]) * 1e9)
    while last < end:
        now = clock()
        if now - last > 2000:
            stolen += now - last
        last = now
    print("stolen", stolen / (last - start), flush=True)


def link(callee, number):
    scope = {"callee": callee}
    exec(compile(f"def step{number}(): callee()", f"/a/folder/of/some/length/module{number // 3}.py", "exec"), scope)
    return scope[f"step{number}"]


outermost = watch
for number in range(18):
    outermost = link(outermost, number)
outermost()
