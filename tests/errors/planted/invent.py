"""The random choices behind one program. None of them looks at what any tool can find."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

Choice = TypeVar("Choice")

KINDS = {
    "overflow": 35,
    "underflow": 10,
    "use-after-free": 30,
    "double-free": 10,
    "invalid-free": 7,
    "mismatched-free": 8,
}
WAYS = {
    "overflow": {"index": 30, "loop": 30, "memory": 20, "string": 12, "format": 4, "file": 4},
    "underflow": {"index": 50, "loop": 30, "memory": 20},
    "use-after-free": {"index": 50, "loop": 15, "memory": 15, "string": 10, "moved": 10},
    "double-free": {"free": 80, "realloc": 20},
    "invalid-free": {"interior": 60, "stack": 20, "static": 20},
    "mismatched-free": {"free": 35, "delete": 35, "delete[]": 30},
}
ELEMENTS = {"char": 1, "short": 2, "int": 4, "long long": 8, "struct record": 24}
_TEXT_WAYS = ("string", "format", "file")


@dataclass(frozen=True)
class Program:
    seed: int
    kind: str
    way: str
    writes: bool
    element: str
    count: int
    """Of elements in each block."""
    distance: int
    """By how many elements an access misses the block."""
    place: int
    """The element that is used after the free."""
    allocator: str
    blocks: int
    """How many the site allocates."""
    victim: int | None
    """The one block that suffers the mistake, or None for all."""
    keeps: bool
    """Whether all the blocks are live at once."""
    noise: int
    """How many other blocks come and go first."""
    delay: int
    """The same, between a free and the mistake."""
    where: str
    level: str

    @property
    def is_cxx(self) -> bool:
        return self.allocator.startswith("new") or self.kind == "mismatched-free"

    @property
    def site(self) -> str:
        if self.blocks == 1:
            return "one block"
        return (
            f"{'few' if self.blocks < 100 else 'many'}, {'all' if self.victim is None else 'one'}"
        )


def invent(seed: int) -> Program:
    dice = random.Random(seed)

    def pick(weights: Mapping[Choice, int]) -> Choice:
        return dice.choices(list(weights), list(weights.values()))[0]

    def spread(low: int, high: int) -> int:
        return round(low * math.pow(high / low, dice.random()))

    kind = pick(KINDS)
    way = pick(WAYS[kind])
    element = "char" if way in _TEXT_WAYS else dice.choice(list(ELEMENTS))
    blocks = pick({1: 45, spread(2, 50): 30, spread(500, 20_000): 25})
    largest = pick({256: 70, 8192: 25, 400_000: 5}) if blocks < 100 else 256
    count = max(2, spread(4, largest) // ELEMENTS[element])
    allocator = pick({"malloc": 55, "calloc": 15, "realloc": 10, "aligned": 5, "new[]": 15})
    if way in ("moved", "realloc"):
        allocator = "malloc"
    elif kind == "mismatched-free":
        allocator = dice.choice(["malloc" if way != "free" else "new", "new[]"])
        allocator = "new" if (allocator, way) == ("new[]", "delete[]") else allocator
    return Program(
        seed,
        kind,
        way,
        writes=dice.random() < 0.5 or way == "format",
        element=element,
        count=1 if allocator == "new" else count,
        distance=pick({1: 60, dice.randint(2, 4): 25, dice.randint(5, 16): 15}),
        place=pick({0: 30, dice.randrange(1, count): 70}),
        allocator=allocator,
        blocks=blocks,
        victim=dice.randrange(blocks) if dice.random() < 0.5 else None,
        keeps=dice.random() < 0.5,
        noise=pick({0: 40, spread(10, 20_000): 60}),
        delay=pick({0: 70, spread(1, 100): 30}),
        where=pick({"main": 60, "thread": 20, "child": 10, "heir": 10}),
        level=dice.choice(["-O0", "-O2"]),
    )
