"""Allocates in many ways, each with a size of its own."""

import asyncio
import os
import sys
import threading

import native

kept = []


class Shelf:
    def fill(self):
        for _ in range(2000):
            made = bytes(300)  # small objects
            kept.append(made)

    def order(self):
        native.call_back(lambda: native.allocate(100_001))  # through C


def first():
    native.allocate(100_002)  # first twin


def second():
    native.allocate(100_003)  # second twin


def produce():
    yield native.allocate(100_004)  # in a generator


async def inner():
    await asyncio.sleep(0)
    native.allocate(100_005)  # in a coroutine


async def outer():
    await inner()  # awaits


def work():
    native.allocate_apart(100_006)  # without the GIL


def descend(steps):
    return descend(steps) if next(steps, False) else native.allocate(100_007)


def come_and_go():
    """Each code object takes the address of one before."""
    for number in range(50):
        scope = {"native": native}
        source = "\n" * number + f"def f{number}(): native.allocate({200_000 + number})"
        exec(compile(source, f"file{number}", "exec"), scope)
        for _ in range(20):
            scope[f"f{number}"]()
        scope.clear()


def with_odd_names():
    odd = (lambda: native.allocate(100_008)).__code__
    names = {"co_name": "é€😀\n\ud800", "co_filename": "dir\udcff/ü.py"}
    names |= {"co_qualname": names["co_name"]} if hasattr(odd, "co_qualname") else {}
    type(first)(odd.replace(**names), globals())()


Shelf().fill()  # fills
Shelf().order()  # orders
for twin in [first, second] * 50:
    twin()  # twins
list(produce())  # consumes
asyncio.run(outer())
thread = threading.Thread(target=work)
thread.start()
thread.join()
sys.setrecursionlimit(20_000)
descend(iter([True] * 10_000))
come_and_go()
with_odd_names()
if not os.fork():
    native.allocate(100_009)  # in a child
    os._exit(0)
os.wait()
