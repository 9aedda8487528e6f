"""Two threads compete for the GIL, while the main one collects garbage."""
import gc
import sys
import threading
import time

end = time.time() + float(sys.argv[-1])


def first_work():
    while time.time() < end:
        pass


def second_work():
    while time.time() < end:
        pass


def collect():
    gc.collect()


def nap():
    time.sleep(0.01)


threading.Thread(target=first_work, name="the first of two workers").start()
threading.Thread(target=second_work, name="the second of two workers").start()
print("ready", flush=True)
while time.time() < end:
    collect()
    nap()
