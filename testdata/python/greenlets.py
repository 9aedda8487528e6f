"""Spins in a greenlet and outside it. The stack above the greenlet's start is used again between its turns."""
import os
import sys
import time

import greenlet


def inside():
    for _ in range(20000):
        pass


def body():
    while True:
        inside()
        main.switch()


def outside():
    for _ in range(20000):
        pass


if "fork" in sys.argv and os.fork():  # as a server's workers do, the child imports nothing
    os.wait()
    sys.exit()
main, other = greenlet.getcurrent(), greenlet.greenlet(body)
sorted([1], key=lambda _: other.switch())
end = time.time() + float(sys.argv[-1])
while time.time() < end:
    outside()
    other.switch()
