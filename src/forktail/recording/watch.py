"""A recording that keeps up with its collector, at a cost that does not grow with its samples."""

from __future__ import annotations

from forktail.ctf.follow import GrowingTrace
from forktail.recording.folder import bring_up_to_date
from forktail.recording.recording import Recording


class Watch(Recording):
    """Of a recording in progress, it holds the CPU samples of the last `WINDOW_NS` only."""

    WINDOW_NS = 10 * 10**9
    _keep_samples_ns = WINDOW_NS

    @property
    def window_begin_ns(self) -> int | None:
        """None if it has every sample."""
        is_partial = isinstance(self._trace, GrowingTrace)
        return max(self.end_ns - self.WINDOW_NS, self.start_ns) if is_partial else None

    def update(self, *, with_totals: bool) -> None:
        """Reads what is new. Without totals, sites' counts of allocations stay as they were."""
        if self.in_progress and isinstance(self._trace, GrowingTrace):
            self.in_progress = bring_up_to_date(self.path, with_totals=with_totals)
            self._trace.move_on()
            self._contents.read(self._trace)
            for cached in ("status", "_profile"):
                self.__dict__.pop(cached, None)
            self._interpret()
