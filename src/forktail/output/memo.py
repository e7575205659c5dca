"""Numbers things in the order in which they are first met."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    """Makes each value when it is first looked up, from its key and its number from 1."""

    def __init__(self, make: Callable[[Key, int], Value]) -> None:
        self._make = make

    def __missing__(self, key: Key) -> Value:
        value = self[key] = self._make(key, len(self) + 1)
        return value
