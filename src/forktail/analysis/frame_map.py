"""Turns stacks into whatever a format writes for their frames."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from forktail.model.frames import Frame, Stack

Value = TypeVar("Value")


class FrameMap(Generic[Value]):
    """A recording has millions of frames in its stacks, but few objects: each is converted once."""

    def __init__(self, convert: Callable[[Frame], Value]) -> None:
        self._convert = convert
        self._values: dict[int, Value] = {}
        self._kept: list[Frame] = []  # so that no other frame takes the same identity

    def __call__(self, stack: Stack) -> list[Value]:
        values = self._values
        try:
            return list(map(values.__getitem__, map(id, stack)))
        except KeyError:
            for frame in stack:
                if id(frame) not in values:
                    values[id(frame)] = self._convert(frame)
                    self._kept.append(frame)
            return self(stack)
