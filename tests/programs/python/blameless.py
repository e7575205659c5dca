"""Leaks nothing. Each argument names a function to run."""

import os
import sys

LIBRARY = """argparse array ast asyncio bz2 collections concurrent.futures contextvars csv ctypes
curses dataclasses datetime decimal email.parser enum fractions hashlib http.server inspect json
logging lzma mmap multiprocessing pathlib pickle queue random re readline select socket sqlite3 ssl
statistics struct subprocess tarfile tempfile typing unicodedata unittest uuid xml.etree.ElementTree
zipfile zlib zoneinfo"""


def library():
    import contextlib

    for name in LIBRARY.split():
        with contextlib.suppress(ImportError):
            __import__(name)
    import ctypes
    import datetime
    import decimal
    import hashlib
    import json
    import pickle
    import re
    import xml.etree.ElementTree

    value = json.loads(json.dumps({"key": [1.5, "text", None]}))
    pickle.loads(pickle.dumps([value, decimal.Decimal("1.5") / 7, datetime.datetime.now()]))
    hashlib.sha256(re.sub(r"(\w)\1", "-", "letter").encode()).hexdigest()
    xml.etree.ElementTree.fromstring("<a><b c='d'/></a>")
    ctypes.CDLL(None).strlen(ctypes.create_string_buffer(b"text"))
    datetime.datetime.strptime("2020", "%Y")


def garbage():
    import gc

    gc.disable()

    def suspended(held):
        yield held

    for number in range(200):

        class Node:
            def method(self):
                return super().__repr__()

        node = Node()
        node.first, node.itself = Node, node
        node.parts = [node, {number: node}, (node, str(number)), {node}, bytearray(1000), [0, int]]
        node.generator = suspended(node)
        next(node.generator)
        try:
            raise ValueError(node)
        except ValueError as error:
            node.error = error
        sys.intern(f"name{number}")


def threads():
    import threading

    local = threading.local()
    workers = [threading.Thread(target=setattr, args=(local, "list", [n])) for n in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def daemons():
    import threading
    import time

    started = threading.Barrier(3)

    def work(seconds):
        held = [bytearray(5000), {"text": str(seconds)}]
        started.wait()
        while held:
            time.sleep(seconds)

    for seconds in (0, 1000):
        threading.Thread(target=work, args=(seconds,), daemon=True).start()
    started.wait()


def tasks():
    import asyncio

    async def square(number):
        await asyncio.sleep(0)
        return await asyncio.to_thread(pow, number, 2)

    async def main():
        return await asyncio.gather(*map(square, range(5)))

    asyncio.run(main())


def children():
    import multiprocessing

    for method in ("fork", "spawn", "forkserver"):
        child = multiprocessing.get_context(method).Process(target=garbage)
        child.start()
        child.join()


def _exit():
    os._exit(0)


def signal():
    os.kill(os.getpid(), 15)


def wait():
    print("ready", flush=True)
    sys.stdin.readline()


if __name__ == "__main__":
    for step in sys.argv[1:]:
        globals()[step]()
