"""Spins below two functions that have called each other some times: deep.py TIMES SECONDS."""
import sys
import time


def bottom():
    end = time.time() + float(sys.argv[-1])
    while time.time() < end:
        pass


def down(times):
    return again(times - 1) if times else bottom()


def again(times):
    return down(times)


sys.setrecursionlimit(10000)
down(int(sys.argv[1]))
