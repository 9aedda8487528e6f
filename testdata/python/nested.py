"""One thread in two interpreters at once."""
import sys

import _xxsubinterpreters as interpreters

SOURCE = f"""
import time
def inside(end):
    while time.time() < end:
        pass
inside(time.time() + {sys.argv[-1]})
"""


def outside():
    interpreters.run_string(interpreters.create(), SOURCE)


outside()
