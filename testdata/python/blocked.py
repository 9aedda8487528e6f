"""Blocks a thread in each kind of frame, and prints what traceback says of them all: blocked.py LIBRARY."""
import asyncio
import ctypes
import functools
import gc
import sys
import threading
import time
import traceback
import types

library = ctypes.CDLL(sys.argv[1])
resting = threading.Semaphore(0)


class Sleeper:
    @classmethod
    def rest(cls):
        resting.release(); library.block()


def through_c():
    library.call_back(
        ctypes.CFUNCTYPE(None)(Sleeper.rest)
    )


def items():
    yield 1
    yield from map(
        lambda _: Sleeper.rest(),
        [1],
    )


@functools.lru_cache(maxsize=None)
def through_generators():
    return {item: item for item in items()}


async def inner():
    await asyncio.sleep(0)
    Sleeper.rest()


async def outer():
    await inner()


def through_coroutines():
    threading.current_thread().name = "renamed 线程"
    asyncio.run(outer())


class Slow:
    def __init__(self):
        try:
            raise ValueError
        except ValueError:
            # Far enough on for a long entry in the table of lines.
            exec("\n" * 300 + "Sleeper.rest()")


def qualified_names():
    """Code has them from 3.11. Before that, the collector leads to the functions."""
    functions = (f for f in gc.get_objects() if isinstance(f, types.FunctionType))
    return {f.__code__: f.__qualname__ for f in functions if f.__qualname__.endswith(f.__code__.co_name)}


def spell(frame, names):
    frames = [f for f, _ in traceback.walk_stack(frame)]
    for f, place in zip(frames, reversed(traceback.extract_stack(frame))):
        name = getattr(f.f_code, "co_qualname", None) or names.get(f.f_code, place.name)
        yield f"{name}@{place.filename}:{place.lineno}"


def report():
    names = qualified_names()
    for frame in sys._current_frames().values():
        print("\t".join(spell(frame.f_back if frame.f_code is report.__code__ else frame, names)))
    print("ready", flush=True)


targets = {"a name that is longer than the kernel's": through_c, "with a dictionary": through_generators, "b": through_coroutines, "c": Slow}
for name, target in targets.items():
    thread = threading.Thread(target=target, name=name, daemon=True)
    if target is through_generators:
        vars(thread)[1] = "a key that cannot be shared"
    thread.start()
    resting.acquire()
while any(frame.f_code.co_name not in ("rest", "<module>", "<genexpr>") for frame in sys._current_frames().values()):
    time.sleep(0.01)
report(); library.block()
