"""Things to sample. Each argument names one."""

import os
import sys
import time


def spin(seconds=0.06):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def pause():
    print("ready", flush=True)
    os.read(0, 1)


def left():
    import busy

    busy.grind(20_000)  # left grinds


def right():
    total = 0
    for number in range(500):
        total += number


def alternate():
    """Each call is over long before the collector can look."""
    end = time.thread_time() + 0.25
    while time.thread_time() < end:
        left()  # calls left
        right()


def called_back():
    alternate()  # calls alternate


def sandwich():
    import busy

    busy.call_back(called_back)  # calls the extension


def in_generator():
    yield spin()


def flicker():
    yield from range(100)


def flickering():
    """The generator is suspended, and so has no caller, in much of any reading."""
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        for _ in range(100):
            sum(flicker())
            right()


async def in_task():
    spin()


def in_thread():
    spin()


def in_fork():
    spin()


def in_exec():
    spin()
    pause()


def everywhere():
    import asyncio
    import threading

    thread = threading.Thread(target=in_thread)
    thread.start()
    list(in_generator())
    asyncio.run(in_task())
    thread.join()
    if not os.fork():
        in_fork()
        pause()
        os._exit(0)
    pause()
    os.wait()
    os.execv(sys.executable, [sys.executable, "-S", __file__, "in_exec"])


def reuse():
    """Each function is freed before the next is made, so they take turns at a few addresses."""
    import busy

    for number in range(100, 160):
        work = "grind(1_000_000)" if number % 2 else "sum(range(100_000))"
        names = {"grind": busy.grind}
        exec(compile(f"def f{number}(): {work}", f"file{number}", "exec"), names)
        names.pop(f"f{number}")()


def odd_names():
    names = {"name": "caf\xe9 \u4e16\U0001f600\n", "filename": "/odd/\udcff\x1b.py"}
    if hasattr(pause.__code__, "co_qualname"):
        names["qualname"] = names["name"]
    code = pause.__code__.replace(**{f"co_{key}": text for key, text in names.items()})
    type(pause)(code, globals())()


def descend(depth):
    if depth:
        return descend(depth - 1)
    spin(0.5)  # longer than the collector rests after a reading of so many frames
    return pause()


def deep():
    sys.setrecursionlimit(20_000)
    descend(10_000)


def forever():
    print("ready", flush=True)
    while True:
        right()


def hidden():
    import ctypes

    ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
    spin()
    pause()


def wants_gil(wake):
    os.read(wake, 1)  # wants the GIL


def wants_lock(lock):
    lock.acquire()  # wants a lock


def contend():
    import threading

    import busy

    sys.setswitchinterval(1000)  # so no thread lets go unasked, and no waiter wakes
    lock, (wake, waker) = threading.Lock(), os.pipe()
    lock.acquire()
    for target, argument in (wants_lock, lock), (wants_gil, wake), (wants_gil, wake):
        threading.Thread(target=target, args=[argument]).start()
    busy.hog(waker)  # keeps the GIL
    lock.release()


def wants_cpu(wake):
    os.nice(19)  # on Linux, for this thread alone
    os.read(wake, 1)
    while True:
        pass


def starve():
    """The waiter wakes every 5 ms, and must then wait for the holder's CPU."""
    import re
    import threading
    import time

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    wake, waker = os.pipe()
    threading.Thread(target=wants_cpu, args=[wake]).start()
    runaway = re.compile("(a+)+$")
    time.sleep(0.1)
    print("ready", flush=True)
    os.write(waker, b".")
    runaway.match("a" * 99 + "b")


for name in sys.argv[1:]:
    globals()[name]()
