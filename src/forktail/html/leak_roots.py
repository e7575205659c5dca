"""Which lost blocks the indirect ones hang off, and what was suppressed."""

from __future__ import annotations

from itertools import chain

import numpy as np

from forktail import bulk
from forktail.analysis.gate import Checked
from forktail.analysis.leak_groups import LeakLines
from forktail.bulk import ABSENT
from forktail.html.payload import Data, column


def roots(lines: LeakLines, order: bulk.Column) -> Data:
    """Pairs of an indirect row and a lost one, or -1, when the rows are put in this order."""
    places, holders = bulk.raw(bulk.inverted(order)), lines.holders
    rows = np.repeat(column(holders), column(map(len, holders.values())))
    found = column(chain.from_iterable(holders.values()))
    known = found != ABSENT
    found[known], found[~known] = places[found[known]], -1
    return {"row": places[rows].astype(np.int64), "root": found}


def suppressed(check: Checked) -> list[tuple[int, int]]:
    """Processes and their bytes."""
    rows = check.suppressed_rows
    return list(bulk.sums_by(rows.process, rows.bytes).items())
