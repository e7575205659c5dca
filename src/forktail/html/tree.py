"""A page's tree of stacks as columns, pruned to fit."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forktail import bulk
from forktail.html.payload import Column
from forktail.recording.stacks.tree import Tree

Shares = NDArray[np.float64]
Flags = NDArray[np.bool_]
Narrow = NDArray[Any]
"""Integers of any width. Before it is pruned, a tree may have millions of nodes."""

_FINEST_SHARE = 2.0**-40


@dataclass(frozen=True)
class Built:
    """Node 0 is the root, and a node comes after its parent."""

    parent: Column
    frame: Column
    tips: Column
    """For each stack, the node of its innermost frame."""
    pruned: Flags
    """For each stack, whether its inner frames gave way to the marker."""


def sums(keys: Column, values: Column, size: int) -> Column:
    """Exact, which `bincount` is not."""
    totals = np.zeros(size, np.int64)
    np.add.at(totals, keys, values)
    return totals


def importance(measures: Iterable[Column]) -> Shares:
    """Each row's largest share of any of the measures."""
    shares = (each / max(each.sum(dtype=float), 1) for each in map(np.abs, measures))
    found: Shares = reduce(np.maximum, shares)
    return found


def build(tree: Tree, tips: Column, weights: Shares, marker: int, budget: int) -> Built:
    """The labels of `tree` are the page's frames, and each stack ends at one of `tips`.

    Beyond `budget` nodes, the lightest branches give way to a `marker` frame, so every node that is
    left keeps its total.
    """
    order = tree.by_level()
    kept = None if len(order) <= budget else _heaviest(tree, order, tips, weights, budget)
    renumbered = bulk.inverted(order)
    parent, frame = tree.split(order)
    parent, ends = bulk.take(renumbered, parent), bulk.take(renumbered, bulk.kept(tips))
    del order, renumbered
    if kept is None:
        return Built(
            bulk.viewed(parent), bulk.viewed(frame), bulk.viewed(ends), np.zeros(len(tips), bool)
        )
    return _pruned(bulk.raw(parent), bulk.raw(frame), bulk.raw(ends), kept, marker)


def _heaviest(tree: Tree, order: bulk.Column, tips: Column, weights: Shares, count: int) -> Flags:
    """A parent weighs as much as its child at least, and comes first, so it is kept if that is."""
    below = tree.weigh(bulk.kept(tips), bulk.kept(weights / _FINEST_SHARE))[0]
    ordered = bulk.raw(below)[bulk.raw(order)]
    least = np.partition(ordered, -count)[-count]
    kept: Flags = ordered > least
    kept[np.flatnonzero(ordered == least)[: count - np.count_nonzero(kept)]] = True
    return kept


def _pruned(parent: Narrow, frame: Narrow, ends: Narrow, kept: Flags, marker: int) -> Built:
    above = np.where(kept, np.arange(len(kept), dtype=np.uint32), parent)
    while not kept[above].all():
        above = above[above]
    nearest = (np.cumsum(kept, dtype=np.uint32) - 1)[above]
    tips, pruned = nearest[ends].astype(np.int64), ~kept[ends]
    stumps, which = np.unique(tips[pruned], return_inverse=True)
    tips[pruned] = np.count_nonzero(kept) + which
    frames = np.pad(frame[kept].astype(np.int64), (0, len(stumps)), constant_values=marker)
    return Built(np.concatenate([nearest[parent[kept]], stumps]), frames, tips, pruned)
