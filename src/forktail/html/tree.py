"""A page's tree of stacks as columns, pruned to fit."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forktail import bulk
from forktail.html.payload import Column
from forktail.recording.stacks.tree import Tree

Shares = NDArray[np.float64]

_FINEST_SHARE = 2.0**-40


@dataclass(frozen=True)
class Built:
    """Node 0 is the root, and a node comes after its parent."""

    parent: Column
    frame: Column
    tips: Column
    """For each stack, the node of its innermost frame."""
    pruned: NDArray[np.bool_]
    """For each stack, whether its inner frames gave way to the marker."""


def sums(keys: Column, values: Column, size: int) -> Column:
    """Exact, which `bincount` is not."""
    totals = np.zeros(size, np.int64)
    np.add.at(totals, keys, values)
    return totals


def importance(measures: Iterable[Column]) -> Shares:
    """Each row's largest share of any of the measures."""
    shares = [np.abs(each) / max(np.abs(each).sum(dtype=float), 1) for each in measures]
    found: Shares = np.max(shares, axis=0)
    return found


def build(tree: Tree, tips: Column, weights: Shares, marker: int, budget: int) -> Built:
    """The labels of `tree` are the page's frames, and each stack ends at one of `tips`.

    Beyond `budget` nodes, the lightest branches give way to a `marker` frame, so every node that is
    left keeps its total.
    """
    order = tree.by_level()
    renumbered = bulk.inverted(order)
    parent, frame = tree.split(order)
    parent, ends = bulk.take(renumbered, parent), bulk.take(renumbered, bulk.kept(tips))
    whole = Built(
        bulk.viewed(parent), bulk.viewed(frame), bulk.viewed(ends), np.zeros(len(tips), bool)
    )
    if len(order) <= budget:
        return whole
    below = tree.weigh(bulk.kept(tips), bulk.kept(weights / _FINEST_SHARE))[0]
    return _prune(whole, bulk.viewed(bulk.take(below, order)), marker, budget)


def _prune(tree: Built, below: Column, marker: int, budget: int) -> Built:
    # A parent weighs as much as its child at least, and comes first, so it is kept if the child is.
    kept = np.zeros(len(below), bool)
    kept[np.argsort(-below, kind="stable")[:budget]] = True
    above = np.where(kept, np.arange(len(kept)), tree.parent)
    while not kept[above].all():
        above = above[above]
    nearest = (np.cumsum(kept) - 1)[above]
    tips, pruned = nearest[tree.tips], ~kept[tree.tips]
    stumps, which = np.unique(tips[pruned], return_inverse=True)
    tips[pruned] = budget + which
    parent = np.concatenate([nearest[tree.parent[kept]], stumps])
    return Built(
        parent, np.pad(tree.frame[kept], (0, len(stumps)), constant_values=marker), tips, pruned
    )
