"""Numbers come in as arrays of any width, and go out as the bytes of 32-bit ones.
Weights go out as 64-bit ones.

`known` is a list by label. Where it holds None, `ask` is called, and its answer stored there.
"""

from array import array
from collections.abc import Callable
from typing import NewType, TypeVar

Tree = NewType("Tree", object)
Memo = NewType("Memo", object)
_Numbers = array[int]
_Value = TypeVar("_Value")

def new_tree() -> Tree: ...
def new_memo() -> Memo: ...
def size(tree: Tree, /) -> int: ...
def add(
    tree: Tree, base: _Numbers | None, kept: _Numbers, fresh: _Numbers, labels: _Numbers, /
) -> bytes:
    """Raises ValueError if a path needs labels that are not there."""

def split(tree: Tree, nodes: _Numbers, /) -> tuple[bytes, bytes]: ...
def paths(
    tree: Tree, nodes: _Numbers, known: list[_Value | None], ask: Callable[[int], _Value], /
) -> list[tuple[_Value, ...]]: ...
def join(
    tree: Tree,
    nodes: _Numbers,
    known: list[bytes | None],
    ask: Callable[[int], bytes],
    from_the_root: bool,
    /,
) -> list[bytes]:
    """Of the first nodes, and at least one: it stops after a few megabytes."""

def highest(
    tree: Tree,
    nodes: _Numbers,
    known: list[int | None],
    ask: Callable[[int], int],
    top: int,
    reach: int,
    /,
) -> tuple[bytes, bytes]: ...
def places(tree: Tree, nodes: _Numbers, ranks: _Numbers, /) -> bytes: ...
def by_level(tree: Tree, /) -> bytes: ...
def weigh(tree: Tree, nodes: _Numbers, weights: _Numbers, /) -> tuple[bytes, bytes]: ...
def rewrite(
    memo: Memo,
    source: Tree,
    target: Tree,
    start: int,
    ask: Callable[[int, int], tuple[int, bool, _Numbers]],
    nodes: _Numbers,
    /,
) -> tuple[bytes, bytes]:
    """Gives nodes of `target`, and states. The empty path is `start`, in state 0.

    `ask` has a state and a label. It gives the next state, whether to go back to the root, and
    the labels to add.
    """
