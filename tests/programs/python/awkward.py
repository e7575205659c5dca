"""Programs that are hard on a sampler. Each argument names one."""

import os
import sys
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(500):
            pass


def pause():
    print("ready", flush=True)
    os.read(0, 1)


def nest(depth):
    """Each level is a call of the interpreter's loop."""
    return list(map(nest, [depth - 1])) if depth else spin(0.008)


def freed_callers():
    """A sample's copy does not reach the outer callers, and what lay beyond it is soon gone."""
    nested = []
    for _ in range(600):
        nested = [nested]
    for number in range(40):
        names = {"nest": nest}
        exec(compile(f"def f{number}(): nest(200)", f"file{number}", "exec"), names)
        names.pop(f"f{number}")()
        for _ in range(10):
            repr(nested)


def descend(depth, then):
    return descend(depth - 1, then) if depth else then()


def bottomless():
    sys.setrecursionlimit(2_000_000)
    descend(1_100_000, lambda: spin(0.5))


def timed_spin():
    """Prints the part of the time for which it was stopped."""
    def clocks():
        with open("/proc/thread-self/schedstat") as file:
            running, queued, _ = map(int, file.read().split())
        return time.monotonic(), time.thread_time() + queued / 1e9

    before = clocks()
    spin(0.5)
    wall, awake = (late - early for early, late in zip(before, clocks(), strict=True))
    print(1 - awake / wall)


def deep_in_company():
    import threading

    threading.Thread(target=time.sleep, args=[1000], daemon=True).start()
    sys.setrecursionlimit(2_000_000)
    descend(300_000, timed_spin)


def in_subinterpreter():
    from concurrent import interpreters

    inner = interpreters.create()
    spin(0.1)
    inner.exec(f"""
import os, time
def inside():
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        for _ in range(500):
            pass
    os.write(1, b"ready\\n")
    os.read(0, 1)
inside()
""")


def remade_code():
    """Every copy of the code has the same names and lines, but its bytecode is elsewhere."""
    def remade():
        for _ in range(1_500_000):
            pass

    kept, code = [], remade.__code__
    for _ in range(20):
        kept.append(bytes(bytearray(code.co_code)))
        type(remade)(code.replace(co_code=kept[-1]), globals())()


def large_codes():
    import marshal

    source = "spin(0.012)\nif spin: raise StopIteration\n" + "a = b + c\n" * 100_000
    code = compile(source, "large", "exec")
    for number in range(150):
        try:
            exec(code.replace(co_filename=f"large{number}"))
        except StopIteration:
            pass
    pause()


for name in sys.argv[1:]:
    globals()[name]()
