"""The gaps of filters that can hardly be what was meant."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from forktail.model.gaps import Gap, explain
from forktail.recording.load.filters import Filter


def with_nearest(wanted: str, known: Collection[str]) -> str:
    from difflib import get_close_matches

    near = get_close_matches(wanted.strip("*"), sorted(known), cutoff=0)
    return repr(wanted) + (f" (the nearest are {', '.join(near)})" if near else "")


def filter_gaps(filters: Iterable[Filter], tracepoints: Collection[str]) -> Iterator[Gap]:
    for it in filters:
        if not it.is_used:
            if it.glob:
                yield explain(
                    None, "events", "filter-unused", None, with_nearest(it.glob, tracepoints)
                )
        elif unknown := [name for name in dict.fromkeys(it.names) if name not in it.offered]:
            for name in unknown:
                yield explain(None, "events", "filter-field", None, with_nearest(name, it.offered))
        elif not it.fits_any:
            yield explain(None, "events", "filter-unfit", None, it.text)
