"""Starts two threads in turn, each at the addresses of the last."""
import sys
import threading
import time


def apple_work():
    sum(range(100000))


def berry_work():
    sum(range(100000))


end = time.time() + float(sys.argv[-1])
while time.time() < end:
    for name, work in ("apple", apple_work), ("berry", berry_work):
        thread = threading.Thread(target=work, name=name)
        thread.start()
        thread.join()
