"""Leaks through the extension `careless`, and ends as its argument says."""

import os
import sys

import careless

TIMES = 20


class Order:
    def __init__(self):
        self.itself = self


def leak():
    for _ in range(TIMES):
        careless.buffer()
        careless.small_buffer()
        careless.small_object()
        careless.large_object()
        careless.container()
        careless.hold(bytearray(3456))
        careless.hold(Order())


leak()
if sys.argv[1:] == ["_exit"]:
    os._exit(0)
if sys.argv[1:] == ["wait"]:
    print("ready", flush=True)
    sys.stdin.readline()
    leak()
    print("done", flush=True)
    sys.stdin.readline()
