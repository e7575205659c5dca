"""Processes in the order of their tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from forktail.model.processes import Process


def in_tree_order(
    processes: Sequence[Process], is_passed_over: Callable[[Process, int], bool]
) -> Iterator[tuple[Process, int]]:
    """With their depths. `is_passed_over` is also given the number of a process's children."""
    chosen = {process.id for process in processes}
    children: dict[str | None, list[Process]] = {}
    for process in processes:
        parent = process.parent if process.parent in chosen else None
        children.setdefault(parent, []).append(process)
    pending = [(process, 0) for process in reversed(children.get(None, []))]
    while pending:
        process, depth = pending.pop()
        below = children.get(process.id, [])
        if is_shown := not is_passed_over(process, len(below)):
            yield process, depth
        pending += [(child, depth + is_shown) for child in reversed(below)]
