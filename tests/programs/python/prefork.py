"""Two workers, each of which keeps a record of every request and has a cache that fills."""

import os
import time

seen = []
cache = {}


def serve(number):
    cache[number % 10] = bytes(100_000)
    seen.append(f"request {number:1000}")


for _ in range(2):
    if not os.fork():
        for number in range(280):
            serve(number)
            time.sleep(0.01)  # growth is not judged in under two seconds
        os._exit(0)
os.wait()
os.wait()
