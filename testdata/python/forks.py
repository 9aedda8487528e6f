"""A child and a grandchild, forked as a server's workers are."""
import multiprocessing
import sys
import time

end = time.time() + float(sys.argv[-1])
context = multiprocessing.get_context("fork")


def grandchild_work():
    while time.time() < end:
        pass


def child_work():
    while time.time() < end:
        pass


def child():
    context.Process(target=grandchild_work).start()
    child_work()


context.Process(target=child).start()
