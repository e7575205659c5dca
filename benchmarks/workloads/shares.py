"""Spends known shares of its CPU time in four functions, each of which has one caller.

Arguments: seconds, and the size of a turn. A turn of 1 takes a few microseconds. It prints the
shares as it has timed them.
"""
import json
import sys
import time
import zlib

DATA = bytes(range(256)) * 4


def add(count):
    total = 0
    for number in range(count):
        total += number
    return total


def shift(count):
    total = 0
    for number in range(count):
        total ^= number << 1
    return total


def checksum(data):
    return zlib.crc32(data)


def numbers(count):
    for number in range(count):
        yield number


def call_add(size):
    return add(60 * size)


def call_shift(size):
    return shift(20 * size)


def call_checksum(data):
    return checksum(data)


def call_numbers(size):
    return sum(numbers(20 * size))


def main(seconds, size):
    calls = [(call_add, size), (call_shift, size), (call_checksum, DATA * size), (call_numbers, size)]
    spent = {call.__name__: 0 for call, _ in calls}
    # The CPU's clock is a system call, so short turns go by the wall's, less what was preempted.
    clock = time.thread_time_ns if size >= 100 else time.perf_counter_ns
    longest = float("inf") if size >= 100 else 100_000 * size
    while time.process_time() < seconds:
        for _ in range(max(1000 // size, 1)):
            for call, argument in calls:
                began = clock()
                call(argument)
                taken = clock() - began
                spent[call.__name__] += taken if taken < longest else 0
    print("shares", json.dumps({name: ns / sum(spent.values()) for name, ns in spent.items()}))


main(float(sys.argv[1]), int(sys.argv[2]))
