"""Switches among greenlets whose native stacks have different depths."""

import greenlet

import native

main = greenlet.getcurrent()


def descend(depth, then):
    return native.call_back(lambda: descend(depth - 1, then)) if depth else then()


def work(stride):
    for turn in range(60):
        descend(turn * stride % 7, main.switch)
        native.allocate(100_010)  # between switches


workers = [greenlet.greenlet(work) for _ in range(5)]
for turn in range(61):
    for number, worker in enumerate(workers):
        descend((turn + number) % 5, lambda worker=worker, number=number: worker.switch(number))
