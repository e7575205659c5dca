"""The differential flame graph of `forktail diff`."""

from __future__ import annotations

from collections.abc import Iterable

from forktail import bulk
from forktail.analysis.diff import StackChanges
from forktail.analysis.views import Unit
from forktail.html import tree
from forktail.html.document import document
from forktail.html.frames import PRUNED, Frames, Kind, text
from forktail.html.limits import USUAL
from forktail.html.payload import Data, column
from forktail.recording.stacks.tree import Rewriting, Step, Tree
from forktail.wording.numbers import share


def diff_page(
    title: str,
    before_label: str,
    after_label: str,
    unit: Unit | str,
    rows: StackChanges,
    notes: Iterable[str],
    estimated: bool = False,
    own: Iterable[tuple[str, int, int]] = (),
) -> str:
    """`unit` is "bytes", "ns" or "count". `notes` are lines of text, such as gaps.

    `own` has each function's own share before and after, where that is not simply of the stacks
    that end in it.
    """
    before, after, frames = bulk.viewed(rows.before), bulk.viewed(rows.after), Frames()
    known = {n: frames.add(n, Kind.MARKER if n[:1] == "[" else Kind.OWN) for n in rows.names.keys}
    labels, paths = list(known.values()), Tree()
    tips = Rewriting(rows.names, paths, None, lambda _, n: Step(None, [labels[n]]))(rows.node)
    weights = tree.importance([before, after, after - before])
    built = tree.build(paths, bulk.viewed(tips), weights, frames.pruned, USUAL.nodes)

    lines = list(map(text, notes))
    if cut := int(built.pruned.sum()):
        was, now = (share(int(x[built.pruned].sum()), int(x.sum())) for x in (before, after))
        lines.append(
            f"To keep the page small, the {cut:,} lightest of {len(rows):,} stacks end in {PRUNED} "
            f"({was} of the total before, {now} after). Totals are unchanged."
        )
    data: Data = {
        "title": text(title),
        "labels": [text(before_label), text(after_label)],
        "unit": unit,
        "estimated": estimated,
        "notes": lines,
        "tree": {"parent": built.parent, "frame": built.frame},
        "rows": {"node": built.tips, "before": before, "after": after},
    }
    if shares := [(known[name], was, now) for name, was, now in own if name in known]:
        data["own"] = dict(
            zip(("frame", "before", "after"), map(column, zip(*shares, strict=True)), strict=True)
        )
    return document("diff", data | frames.data())
