"""One line keeps filling a list, with blocks of several kinds."""

import time

hoard = []
for number in range(300):
    hoard.append((str(number) * 1000, {number: [number] * 30}))  # hoards
    time.sleep(0.01)
