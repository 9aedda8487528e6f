"""One thread keeps the GIL while it waits for a mutex, whose holder waits for the GIL."""

import ctypes
import os
import threading
import time

releasing, keeping = ctypes.CDLL(None), ctypes.PyDLL(None)
mutex = ctypes.create_string_buffer(64)
locked = threading.Event()


def hold_mutex() -> None:
    releasing.pthread_mutex_lock(mutex)
    locked.set()
    while True:
        time.sleep(0.001)


def hold_gil() -> None:
    locked.wait()
    os.write(1, b"ready\n")
    keeping.pthread_mutex_lock(mutex)


for work in hold_mutex, hold_gil:
    threading.Thread(target=work, name=work.__name__).start()
