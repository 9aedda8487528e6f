"""Python calls C, which calls Python: mixed.py LIBRARY SECONDS."""
import ctypes
import sys
import time

library = ctypes.CDLL(sys.argv[1])


def leaf():
    for _ in range(100):
        pass


def callback():
    leaf()


def outer(pointer):
    library.call_back(pointer)


def main(end):
    pointer = ctypes.CFUNCTYPE(None)(callback)
    while time.time() < end:
        outer(pointer)


main(time.time() + float(sys.argv[-1]))
