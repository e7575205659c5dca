"""How a long piece of work shows its progress."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Watcher(Protocol):
    """Hands the items on, and may show how far that has come."""

    def __call__(self, items: Collection[Item], label: str) -> Iterator[Item]: ...


def unwatched(items: Collection[Item], label: str) -> Iterator[Item]:
    return iter(items)
