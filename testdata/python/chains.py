"""Tiny functions in chains that never cross. Each line that calls one says which, as "caller > callee"."""
import functools
import os
import sys
import time


def a3(x): return x + 1
def a2(x): return a3(x)  # a2 > a3
def a1(x):
    y = a2(x)  # a1 > a2
    return a4(y)  # a1 > a4
def a4(x): return x


class Box:  # <module> > Box
    def __init__(self, value):
        self.value = b1(value)  # Box.__init__ > b1

    def __add__(self, other):
        return b2(other)  # Box.__add__ > b2

    @property
    def size(self):
        return self.Lid.fits(self.value)  # Box.size > Box.Lid.fits

    class Lid:  # Box > Box.Lid
        @staticmethod
        def fits(x): return x


def b1(x): return x
def b2(x): return x
def boxes(x):
    box = Box(x)  # boxes > Box.__init__
    y = box + x  # boxes > Box.__add__
    return y + box.size  # boxes > Box.size


def g2(x): return x
def inner_items(n):
    for i in range(n):
        yield g2(i)  # inner_items > g2
def items(n):
    yield from inner_items(n)  # items > inner_items
def generators(x):
    for _ in items(2):  # generators > items
        pass
    return sum(inner_items(2))  # generators > inner_items


def c3(x): return x
async def c2(x): return c3(x)  # c2 > c3
async def c1(x): return await c2(x)  # c1 > c2
def coroutines(x):
    try:
        c1(x).send(None)  # coroutines > c1
    except StopIteration:
        pass


def key(x): return k2(x)  # key > k2
def k2(x): return -x
def item(x): return x
def through_c(x):
    sorted((x, 1), key=key)  # through_c > key
    return [item(i) for i in (1, 2)]  # through_c > item, through_c > through_c.<locals>.<listcomp>, through_c.<locals>.<listcomp> > item


def logged(function):
    @functools.wraps(function)
    def wrapper(x):
        return function(x)  # logged.<locals>.wrapper > größe
    return wrapper
@logged  # <module> > logged
def größe(x): return 函数(x)  # größe > 函数, <module> > logged
def 函数(x): return x


def fails(x): raise ValueError(x)
def catches(x):
    try:
        fails(x)  # catches > fails
    except ValueError:
        pass


def t2(x): return x
def catcher():
    while True:
        try:
            yield
        except KeyError:
            t2(1)  # catcher > t2
def delegator():
    yield from catcher()  # delegator > catcher
def throws(generator=delegator()):  # <module> > delegator
    next(generator)  # throws > delegator
    if sys.version_info >= (3, 10):  # 3.9 loses the callers, in its own traces too
        generator.throw(KeyError)  # throws > delegator


def turn():
    for i in range(300):
        a1(i)  # turn > a1
        boxes(i)  # turn > boxes
        generators(i)  # turn > generators
        coroutines(i)  # turn > coroutines
        through_c(i)  # turn > through_c
        größe(i)  # turn > logged.<locals>.wrapper
        catches(i)  # turn > catches
        throws()  # turn > throws


def main(end):
    while time.time() < end:
        turn()  # main > turn


if __name__ == "__main__":
    turn()  # <module> > turn
    os.write(1, b"ready\n")
    main(time.time() + float(sys.argv[-1]))  # <module> > main
    os._exit(0)  # a normal exit would close a generator, from no function
