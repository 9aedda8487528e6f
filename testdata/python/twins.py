"""Makes two functions over and over, each at the addresses of the last. Only via_apple calls apple."""
import gc
import random
import sys
import time

SOURCES = {
    "apple": "def apple():\n for _ in range(9000): pass",
    "berry": "def berry():\n\n\n\n for _ in range(9000): pass",
}
choose = random.Random(1).choice
# These two share even their name and their file's.
NAMESAKES = ["def namesake():\n spin_at_2()", "def namesake():\n\n spin_at_3()"]
addresses = {"apple": set(), "berry": set()}


def make(name):
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        gc.collect()  # which alone frees code without the GIL
    scope = {}
    exec(compile(SOURCES[name], name + ".py", "exec"), scope)
    function = scope.pop(name)
    addresses[name].add(id(function.__code__))
    return function


def via_apple():
    make("apple")()


def via_berry():
    make("berry")()


def spin_at_2():
    for _ in range(9000): pass


def spin_at_3():
    for _ in range(9000): pass


def via_namesake():
    scope = {"spin_at_2": spin_at_2, "spin_at_3": spin_at_3}
    exec(choose(NAMESAKES), scope)
    scope.pop("namesake")()


def main(end):
    while time.time() < end:
        choose((via_apple, via_berry, via_namesake))()


gc.freeze()
main(time.time() + float(sys.argv[-1]))
if addresses["apple"] & addresses["berry"]:
    print("reused")
