"""Reads the clock for some seconds, under some different functions, and adds up the jumps."""
import os
import sys
import time

# A longer one is another program's turn on the CPU.
SHORTEST_JUMP_NS, LONGEST_JUMP_NS = 1500, 700_000


def watch():
    clock = time.perf_counter_ns
    last, stolen = clock(), 0
    end = last + int(float(sys.argv[1]) * 1e9)
    while last < end:
        now = clock()
        if SHORTEST_JUMP_NS < now - last < LONGEST_JUMP_NS:
            stolen += now - last
        last = now
    print("stolen", stolen / 1e9 / time.process_time(), "of", time.process_time(), flush=True)
    os._exit(0)


call = watch
for number in range(int(sys.argv[2]) - 2):
    names = {"inner": call}
    exec(f"def level{number}(): inner()", names)
    call = names[f"level{number}"]
call()
