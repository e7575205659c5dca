"""Sizes, times, counts and shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forktail.analysis.views import Unit


def size(count: int | None) -> str:
    """Exact while that is short, since a small leak is often known by its size."""
    if count is None:
        return "-"
    if count < 10_000:
        return f"{count:,} B"
    value = count / 1024
    for unit in ("KiB", "MiB", "GiB"):
        if value < 1000:
            return f"{value:.1f} {unit}"
        value /= 1024
    return f"{value:.1f} TiB"


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def duration(nanoseconds: int) -> str:
    seconds = nanoseconds / 1e9
    if seconds < 1:
        return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    minutes = int(seconds // 60)
    return f"{minutes} min {seconds % 60:.0f} s" if minutes < 60 else f"{minutes / 60:.1f} h"


def share(part: int, whole: int) -> str:
    return f"{100 * part / whole:.0f}%" if whole else "-"


def percent(part: int, whole: int) -> str:
    if not part or not whole:
        return "-"
    return f"{100 * part / whole:.1f}%" if part * 2000 >= whole else "<0.1%"


def amount(value: int, unit: Unit, estimated: bool = False) -> str:
    return "~" * estimated + (size(value) if unit == "bytes" else duration(value))


def signed(count: int, mark: str = "") -> str:
    return f"{mark}{'-' if count < 0 else '+'}{size(abs(count))}" if count else "0 B"


def rate(bytes_per_second: float, mark: str = "") -> str:
    if bytes_per_second < 10:
        return f"{signed(round(bytes_per_second * 3600), mark)}/h"
    return f"{signed(round(bytes_per_second), mark)}/s"


def short_time(ns: int | None) -> str:
    if ns is None:
        return "-"
    unit, scale = next(
        (each for each in (("s", 10**9), ("ms", 10**6), ("us", 10**3)) if ns >= each[1]), ("ns", 1)
    )
    return f"{ns / scale:.{1 if scale > 1 and ns < 100 * scale else 0}f} {unit}"
