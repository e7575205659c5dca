"""Programs that are hard on a sampler. Each argument names one."""

import os
import resource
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


def count_stops():
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    spin(0.4)
    print(resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before)


def deep_in_company():
    import threading

    threading.Thread(target=time.sleep, args=[1000], daemon=True).start()
    sys.setrecursionlimit(2_000_000)
    descend(100_000, count_stops)


def in_subinterpreter():
    from concurrent import interpreters

    inner = interpreters.create()
    spin(0.1)
    inner.exec("""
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
    code = compile("spin(0.012)", "large", "exec")
    code = code.replace(co_linetable=code.co_linetable + bytes(8 << 20))
    for number in range(30):
        exec(code.replace(co_filename=f"large{number}"))
    pause()


def long_function():
    names, lines = {}, "    a + a\n" * 50_000
    exec(f"def long(a):\n{lines}    sum(range(100_000))\n{lines[:10_000]}", names)
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        names["long"](1)


def swapped_libraries():
    """The first is called from code that is too brief to be read. The second takes its place."""
    import _ctypes
    import ctypes

    library = ctypes.CDLL(f"{os.environ['LIBRARIES']}/first.so")
    for number in range(200):
        exec(compile("library.first()", f"file{number}", "exec"), locals())
    _ctypes.dlclose(library._handle)
    ctypes.CDLL(f"{os.environ['LIBRARIES']}/second.so")


for name in sys.argv[1:]:
    globals()[name]()
