"""A thread waits for a lock, beside a pool with nothing to do."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

lock = threading.Lock()


def want_lock() -> None:
    with lock:
        pass


def sleep_with_lock(waiter: threading.Thread) -> None:
    with lock:
        waiter.start()
        time.sleep(1)


pool = ThreadPoolExecutor(4)
list(pool.map(time.sleep, [0.01] * 4))
sleep_with_lock(threading.Thread(target=want_lock))
