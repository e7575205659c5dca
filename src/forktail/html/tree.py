"""Stacks as one tree, in which they share their outer frames."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from forktail.html.payload import Column

Shares = NDArray[np.float64]


@dataclass(frozen=True)
class Tree:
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


def build(frames: Column, lengths: Column, weights: Shares, marker: int, budget: int) -> Tree:
    """`frames` has the stacks end to end, each outermost first.

    Beyond `budget` nodes, the lightest branches give way to a `marker` frame, so every node that is
    left keeps its total.
    """
    # A level at a time, with the longest stacks first so that those still going are a prefix.
    order = np.argsort(-lengths, kind="stable")
    starts = (np.cumsum(lengths) - lengths)[order]
    deeper = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    base = int(frames.max(initial=0)) + 1
    reached, levels, bounds = np.zeros(len(lengths), np.int64), [np.zeros(1, np.int64)], [1]
    for depth, count in enumerate(deeper):
        pairs = reached[:count] * base + frames[starts[:count] + depth]
        distinct, which = np.unique(pairs, return_inverse=True)
        reached[:count] = which + bounds[-1]
        levels.append(distinct)
        bounds.append(bounds[-1] + len(distinct))
    parent, frame = np.divmod(np.concatenate(levels), base)
    tips = np.empty_like(reached)
    tips[order] = reached
    tree = Tree(parent, frame, tips, np.zeros(len(tips), bool))
    return tree if len(parent) <= budget else _prune(tree, bounds, weights, marker, budget)


def _prune(tree: Tree, bounds: list[int], weights: Shares, marker: int, budget: int) -> Tree:
    size, levels = len(tree.parent), [slice(*pair) for pair in pairwise(bounds)]
    below = np.bincount(tree.tips, weights, size)
    for level in reversed(levels):
        np.add.at(below, tree.parent[level], below[level].copy())
    # A parent weighs as much as its child at least, and comes first, so it is kept if the child is.
    kept = np.zeros(size, bool)
    kept[np.argsort(-below, kind="stable")[:budget]] = True
    nearest = np.cumsum(kept) - 1
    for level in levels:
        nearest[level] = np.where(kept[level], nearest[level], nearest[tree.parent[level]])
    tips, pruned = nearest[tree.tips], ~kept[tree.tips]
    stumps, which = np.unique(tips[pruned], return_inverse=True)
    tips[pruned] = budget + which
    parent = np.concatenate([nearest[tree.parent[kept]], stumps])
    return Tree(
        parent, np.pad(tree.frame[kept], (0, len(stumps)), constant_values=marker), tips, pruned
    )
