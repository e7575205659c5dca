"""Any view added up by function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from forktail.analysis.blame import blamed
from forktail.analysis.hotspots import function_key
from forktail.analysis.views import View
from forktail.model.frames import Frame, Stack


@dataclass(slots=True)
class Share:
    frame: Frame
    own: int = 0
    total: int = 0
    """With what it calls. A function that recurses counts once."""


def by_stack(view: View) -> list[tuple[Stack, int]]:
    values: Counter[int] = Counter()
    for row in view.rows:
        values[id(row.stack)] += row.value
    return [
        (stack, values[key]) for key, stack in {id(r.stack): r.stack for r in view.rows}.items()
    ]


def owner(view: View, stack: Stack) -> int:
    """The frame whose own share a stack is. A block is that of an allocation wrapper's caller."""
    return blamed(stack) if view.definition.of_heap else 0


def by_function(view: View) -> list[Share]:
    """The largest own share first."""
    shares: dict[Hashable, Share] = {}
    for stack, value in by_stack(view):
        for key, frame in {function_key(frame): frame for frame in stack}.items():
            shares.setdefault(key, Share(frame)).total += value
        shares[function_key(stack[owner(view, stack)])].own += value
    return sorted(shares.values(), key=lambda share: (-share.own, -share.total))
