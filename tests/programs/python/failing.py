"""Ends in the way that its argument names."""

import os
import signal
import sys
import threading

import native


def idle(started):
    started.release()
    os.read(os.pipe()[0], 1)


def crash():
    started = threading.Semaphore(0)
    threading.Thread(target=idle, args=[started], daemon=True).start()
    started.acquire()
    native.call_back(native.crash)  # crashes


def free_twice():
    native.free_twice()  # frees twice


def descend(depth, fd):
    return descend(depth - 1, fd) if depth else native.churn_apart(fd)


def finalize():
    """The interpreter frees these threads' frames as it ends, and they go on allocating."""
    reader, writer = os.pipe()
    for _ in range(3):
        threading.Thread(target=descend, args=[300, writer], daemon=True).start()
        os.read(reader, 1)


def callback():
    pass


def interrupted():
    """The handler allocates while the interpreter's loop is being entered and left."""
    native.allocate_at_alarms()
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    for _ in range(2_000_000):
        native.call_back(callback)
    signal.setitimer(signal.ITIMER_REAL, 0)


globals()[sys.argv[1]]()  # chooses
