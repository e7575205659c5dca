"""Names for generated code, from the perf-PID.map that a JIT writes."""

from __future__ import annotations

import contextlib
from bisect import bisect_left
from collections.abc import Iterable

from forktail.model.frames import Frame
from forktail.symbols.binary import Binary, Resolution


def resolve_generated(binary: Binary, offsets: Iterable[int]) -> Resolution:
    """Each line is a start and a size in hexadecimal, and a name. Of two, the later one stands."""
    addresses = sorted(offsets)
    names: dict[int, str] = {}
    with (
        contextlib.suppress(OSError),
        open(binary.copy or "", encoding="utf-8-sig", errors="replace") as file,
    ):
        for line in file:
            with contextlib.suppress(ValueError):  # the last line may be half written
                start, size, name = line.split(None, 2)
                first = bisect_left(addresses, int(start, 16))
                last = bisect_left(addresses, int(start, 16) + int(size, 16))
                names.update(dict.fromkeys(addresses[first:last], name.strip()))
    frames = {at: (Frame(names.get(at), None, None, binary.path, at),) for at in addresses}
    return Resolution(dict(frames), None if binary.copy else "no-jit-names")
