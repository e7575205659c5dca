"""Sums up a trace's losses, and looks for an event type behind them."""

from __future__ import annotations

from collections import Counter

from forktail.ctf.damage import Damage, Loss, OnLoss
from forktail.ctf.index import check_index
from forktail.ctf.opened import OpenedTrace
from forktail.ctf.request import Request

_ENOUGH_FAILURES = 3


class Suspect:
    """An event type whose declaration seems not to match what its tracer writes.

    With no `field`, its events decode but the next one does not, so their size is wrong.
    """

    def __init__(self, event: str, field: str | None, failures: int) -> None:
        self.event = event
        self.field = field
        self.failures = failures


class Verdict:
    """`damaged` counts places. Each is passed to `on_loss`, and the first are in `Trace.damage`."""

    def __init__(self, checksummed: bool, on_loss: OnLoss | None) -> None:
        self.checksummed = checksummed
        self.events = self.discarded = self.damaged = self.lost_bytes = 0
        # Events that were read, but that a repair had to mark as discarded.
        self.unwritten = 0
        self.counts: dict[str, int] = {}
        self.suspects: list[Suspect] = []
        self._on_loss = on_loss
        self._lacks_types = False
        self._inside: Counter[tuple[str, str]] = Counter()
        self._after: Counter[str] = Counter()

    def add(self, loss: Loss) -> None:
        if isinstance(loss, Damage):
            self.damaged += 1
            self.lost_bytes += loss.bytes
            if loss.event and loss.field:
                self._inside[loss.event, loss.field] += 1
            # With types lost from the metadata, it is those that fail, whatever comes before.
            self._lacks_types |= loss.code == "bad-metadata"
            if loss.after and loss.bytes and not self._lacks_types:
                self._after[loss.after] += 1
        if self._on_loss:
            self._on_loss(loss)

    def finish(self, request: Request) -> Verdict:
        """Chance damage is spread over types and fields, and spares most events of each."""
        self.events, self.discarded = request.selected, request.discarded
        self.counts = request.tally()
        enough = max(_ENOUGH_FAILURES, self.damaged // 2 + 1)
        for (event, field), failures in self._inside.most_common():
            # Either it is most of what is wrong, or the type seldom decodes at all.
            if failures >= enough or failures >= max(_ENOUGH_FAILURES, self.counts.get(event, 0)):
                self.suspects.append(Suspect(event, field, failures))
        if not self.suspects:
            for event, failures in self._after.most_common():
                if failures >= max(_ENOUGH_FAILURES, self.counts.get(event, 0) // 2):
                    self.suspects.append(Suspect(event, None, failures))
        return self


def check(trace: OpenedTrace, on_loss: OnLoss | None) -> Verdict:
    request, verdict = trace.request(), Verdict(trace.checksummed, on_loss)
    request.count_only()
    losses, readers = trace.readers(request)
    for loss in losses:
        verdict.add(loss)
    for reader in readers:
        damaged = set()
        for item in reader.items():
            if isinstance(item, Loss):
                verdict.add(item)
            if isinstance(item, Damage) and not item.packets:
                damaged.add(reader.piece)
        for piece in reader.pieces:
            for damage in () if piece in damaged else check_index(piece):
                request.admits(damage)
                verdict.add(damage)
    return verdict.finish(request)
