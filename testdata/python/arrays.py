"""numpy at work, with and without the GIL, and calling back."""
import sys
import time

import numpy


def callback(x):
    return x * x + 1


def main(end):
    values = numpy.random.default_rng(1).random(50000)
    while time.time() < end:
        numpy.frompyfunc(callback, 1, 1)(values)
        numpy.fft.fft(numpy.sort(values))


main(time.time() + float(sys.argv[-1]))
