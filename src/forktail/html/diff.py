"""The differential flame graph of `forktail diff`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from forktail.analysis.views import Unit
from forktail.html import tree
from forktail.html.document import document
from forktail.html.frames import PRUNED, Frames, Kind, numbering, text
from forktail.html.limits import USUAL
from forktail.html.payload import Data, column
from forktail.wording.numbers import share


def diff_page(
    title: str,
    before_label: str,
    after_label: str,
    unit: Unit | str,
    rows: Iterable[tuple[Sequence[str], float, float]],
    notes: Iterable[str],
    estimated: bool = False,
    own: Iterable[tuple[str, int, int]] = (),
) -> str:
    """A row is function names, outermost first, with the value before and the value after.

    `unit` is "bytes", "ns" or "count". `notes` are lines of text, such as gaps. `own` has each
    function's own share before and after, where that is not simply of the stacks that end in it.
    """
    rows = list(rows)
    before, after = column(round(row[1]) for row in rows), column(round(row[2]) for row in rows)
    names: defaultdict[str, int] = numbering()
    numbers = column(map(names.__getitem__, chain.from_iterable(row[0] for row in rows)))
    frames = Frames()
    known = column(frames.add(n, Kind.MARKER if n[:1] == "[" else Kind.OWN) for n in names)
    weights = tree.importance([before, after, after - before])
    lengths = column(len(row[0]) for row in rows)
    built = tree.build(known[numbers], lengths, weights, frames.pruned, USUAL.nodes)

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
    if shares := [(known[names[name]], was, now) for name, was, now in own if name in names]:
        data["own"] = dict(
            zip(("frame", "before", "after"), map(column, zip(*shares, strict=True)), strict=True)
        )
    return document("diff", data | frames.data())
