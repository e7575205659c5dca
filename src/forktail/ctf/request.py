"""What one pass over a trace asks of each of its streams."""

from __future__ import annotations

from collections.abc import Callable, Collection
from fnmatch import fnmatchcase

from forktail.ctf import _decoder
from forktail.ctf.catalog import Piece
from forktail.ctf.damage import Damage, Discard, Loss, Losses
from forktail.ctf.model import MAX_INTEGER
from forktail.ctf.plan import Plan, StreamPlan

# A window stays in the processor's cache, and all streams' windows together stay small.
_LARGEST_WINDOW, _SMALLEST_WINDOW, _ALL_WINDOWS = 256 << 10, 1 << 10, 16 << 20
_LONGEST_RUN, _ENTRY_BYTES = 4096, 32


def matches(name: str, globs: Collection[str] | None) -> bool:
    return globs is None or any(name == glob or fnmatchcase(name, glob) for glob in globs)


def no_such_event(globs: Collection[str], names: list[str]) -> str:
    import difflib

    close = [name for glob in globs for name in names if glob.strip("*") in name]
    close += [name for glob in globs for name in difflib.get_close_matches(glob, names)]
    some = [*dict.fromkeys(close or names)]
    hint = f"the trace has {', '.join(some[:5])}{', ...' * (len(some) > 5)}"
    wanted = " or ".join(map(repr, globs))
    return f"no type of event matches {wanted}; {hint if some else 'the trace declares none'}"


class Request:
    """`begin` and `end` are nanoseconds, and both are included."""

    def __init__(
        self, losses: Losses, globs: Collection[str] | None, begin: int | None, end: int | None
    ) -> None:
        self.globs = globs
        self.begin = begin
        self.end = end
        # With this, runs are empty, and only `selected` grows.
        self.only_count = False
        # The bytes that the output needs for a file's events: see _decoder.pyi.
        self.extra: Callable[[Piece], bytes] = lambda _: b""
        self.window_bytes = _LARGEST_WINDOW
        self.selected = 0
        self.discarded = 0
        self._losses = losses
        self._plans: dict[Plan, tuple[bytes, bytearray]] = {}

    def count_only(self) -> None:
        """Streams are then read one by one, and no output needs room in the cache."""
        self.only_count = True
        self.window_bytes = 4 * _LARGEST_WINDOW

    def share_memory(self, streams: int) -> None:
        share = _ALL_WINDOWS // max(streams, 1)
        self.window_bytes = max(_SMALLEST_WINDOW, min(_LARGEST_WINDOW, share))

    def job(self, piece: Piece) -> _decoder.Job:
        plan = piece.folder.plan
        if plan not in self._plans:
            wanted = bytes(matches(event.name, self.globs) for event in plan.events)
            self._plans[plan] = wanted, bytearray(8 * len(wanted))
        limit = 0 if self.only_count else min(_LONGEST_RUN, 2 + self.window_bytes // _ENTRY_BYTES)
        names = piece.folder.name, piece.name
        return plan.loaded, *self._plans[plan], limit, *names, self.extra(piece)

    def clocks(self, stream: StreamPlan) -> tuple[int, int]:
        """The lowest and highest clock values that are wanted."""
        if self.begin is None and self.end is None:
            return 0, MAX_INTEGER
        if not stream.clock:
            return 1, 0
        first = 0 if self.begin is None else max(0, stream.clock.cycles(self.begin))
        last = MAX_INTEGER if self.end is None else stream.clock.cycles(self.end + 1) - 1
        return (first, min(last, MAX_INTEGER)) if first <= min(last, MAX_INTEGER) else (1, 0)

    def admits(self, loss: Loss) -> bool:
        """Whether the loss may have cost wanted events. If so, it is counted."""
        # A file that is cut short may have gone on long after its last packet.
        until = None if isinstance(loss, Damage) and loss.code == "truncated" else loss.end_ns
        if self.begin is not None and until is not None and until < self.begin:
            return False
        if self.end is not None and loss.begin_ns is not None and loss.begin_ns > self.end:
            return False
        if isinstance(loss, Damage):
            self._losses.note(loss)
        elif isinstance(loss, Discard):
            self.discarded += loss.count
            self._losses.discarded = max(self._losses.discarded, self.discarded)
        return True

    def tally(self) -> dict[str, int]:
        """How many events of each type were decoded, wanted or not."""
        counts: dict[str, int] = {}
        for plan, (_, tally) in self._plans.items():
            for event, count in zip(plan.events, memoryview(tally).cast("Q"), strict=True):
                if count:
                    counts[event.name] = counts.get(event.name, 0) + count
        return counts
