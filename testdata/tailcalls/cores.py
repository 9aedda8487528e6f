"""For gdb: steps a program, and saves a core for each new chain of tail calls that gdb finds. Prints each with its lines."""
import os

import gdb


def tail_calls() -> tuple[str, ...]:
    found, frame = [], gdb.newest_frame()
    while frame:
        if frame.type() == gdb.TAILCALL_FRAME:
            found.append(str(frame.find_sal().line))
        frame = frame.older()
    return tuple(found)


gdb.execute("set environment LD_BIND_NOW 1")
gdb.execute("break main")
gdb.execute("run")
seen = {()}
for _ in range(int(os.environ["STEPS"])):
    gdb.execute("stepi", to_string=True)
    if not gdb.selected_inferior().pid:
        break
    lines = tail_calls()
    if lines not in seen:
        seen.add(lines)
        gdb.execute(f"generate-core-file core{len(seen)}", to_string=True)
        print(f"saved core{len(seen)}", *lines)
