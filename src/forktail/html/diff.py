"""The page of `forktail diff`: a differential flame graph of each view."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from forktail import bulk
from forktail.analysis.diff import Comparison, StackChanges
from forktail.analysis.views import Unit
from forktail.html import tree
from forktail.html.document import document
from forktail.html.frames import PRUNED, Frames, Kind, text
from forktail.html.limits import USUAL
from forktail.html.payload import Data, column
from forktail.recording.stacks.tree import Rewriting, Step, Tree
from forktail.wording.numbers import share

# Two runs of one short program differ by this much, which may be most of their time.
_NOISE_NS = 50_000_000


class Compared(NamedTuple):
    name: str
    title: str
    unit: Unit | str
    """Or "count"."""
    rows: Callable[[], StackChanges]
    """Called once, so that only one view's stacks are in memory at a time."""
    estimated: bool = False
    own: Iterable[tuple[str, int, int]] = ()
    """Each function's own share before and after, if not simply of the stacks that end in it."""


def most_changed(comparisons: Sequence[Comparison]) -> str:
    """The view whose total moved by the largest part of itself, or else whose functions did."""

    def change(it: Comparison) -> tuple[float, float]:
        noise, whole = _NOISE_NS * (it.unit == "ns"), max(it.before, it.after, 1)
        moved = max((abs(each.after - each.before) for each in it.functions), default=0)
        return max(abs(it.after - it.before) - noise, 0) / whole, max(moved - noise, 0) / whole

    return max(comparisons, key=change).view


def _view(view: Compared, nodes: int) -> Data:
    rows = view.rows()
    before, after, frames = bulk.viewed(rows.before), bulk.viewed(rows.after), Frames()
    known = {n: frames.add(n, Kind.MARKER if n[:1] == "[" else Kind.OWN) for n in rows.names.keys}
    labels, paths = list(known.values()), Tree()
    tips = Rewriting(rows.names, paths, None, lambda _, n: Step(None, [labels[n]]))(rows.node)
    weights = tree.importance([before, after, after - before])
    built = tree.build(paths, bulk.viewed(tips), weights, frames.pruned, nodes)

    lines = []
    if cut := int(built.pruned.sum()):
        was, now = (share(int(x[built.pruned].sum()), int(x.sum())) for x in (before, after))
        lines.append(
            f"To keep the page small, the {cut:,} lightest of {len(rows):,} stacks end in {PRUNED} "
            f"({was} of the total before, {now} after). Totals are unchanged."
        )
    data: Data = {
        "title": text(view.title),
        "unit": view.unit,
        "estimated": view.estimated,
        "notes": lines,
        "tree": {"parent": built.parent, "frame": built.frame},
        "rows": {"node": built.tips, "before": before, "after": after},
    }
    if shares := [(known[name], was, now) for name, was, now in view.own if name in known]:
        data["own"] = dict(
            zip(("frame", "before", "after"), map(column, zip(*shares, strict=True)), strict=True)
        )
    return data | frames.data()


def diff_page(
    before_label: str,
    after_label: str,
    views: Sequence[Compared],
    opening: str,
    notes: Iterable[str],
) -> str:
    """`opening` names the view that is shown first. `notes` are lines of text, such as gaps."""
    found, room = {}, USUAL.nodes
    for place, view in enumerate(views):
        found[view.name] = _view(view, max(room // (len(views) - place), 1))
        room -= len(found[view.name]["tree"]["parent"])
    labels = [text(before_label), text(after_label)]
    data = {"title": " \u2192 ".join(labels), "labels": labels, "views": found, "opening": opening}
    return document("diff", data | {"notes": list(map(text, notes))})
