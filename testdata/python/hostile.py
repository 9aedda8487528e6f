"""Spins in toy/hostile.c under frames that are costly to follow: hostile.py LIBRARY SHAPE SECONDS. It needs Python 3.11.

sound: as they are; deep: more than a plan can follow; cycle: two call each other; huge: the same, and their names claim 2**60 characters.
"""
import ctypes
import os
import sys

library, shape, seconds = ctypes.PyDLL(sys.argv[1]), sys.argv[2], ctypes.c_double(float(sys.argv[3]))


def words(address):
    return (ctypes.c_size_t * 16).from_address(address)


def inner(depth):
    if depth > 0:
        return outer(depth - 1)
    if shape in ("cycle", "huge"):
        own, callers = words(id(sys._getframe(0)))[3], words(id(sys._getframe(1)))[3]  # f_frame
        words(callers)[list(words(own)).index(callers)] = own
    if shape == "huge":
        for function in inner, outer:
            words(id(function.__code__.co_qualname))[2] = 1 << 60
    library.measure(seconds)
    os._exit(0)


def outer(depth):
    return inner(depth)


sys.setrecursionlimit(20000)
outer(5000 if shape == "deep" else 0)
