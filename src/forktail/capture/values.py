"""Sizes, times and pids as a user writes them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from forktail.errors import InputError

_NUMBER = r"(\d+\.?\d*|\.\d+) *"
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86400}
_MOST_BYTES = 1e18  # which still fits the collector's integers


def parse_time(given: float | str) -> float:
    """In seconds."""
    if isinstance(given, int | float) and given >= 0:
        return float(given)
    if match := re.fullmatch(rf"{_NUMBER}(ms|s|m|h|d|)", str(given).strip()):
        return float(match[1]) * _SECONDS[match[2]]
    raise InputError(f"{str(given)!r} is not a time; write it as 500ms, 30s, 5m or 2h")


def parse_size(given: int | str) -> int:
    """In bytes."""
    if match := re.fullmatch(rf"{_NUMBER}([kmg]?)(i?b)?", str(given).strip().lower()):
        return int(min(float(match[1]) * 1024 ** " kmg".index(match[2] or " "), _MOST_BYTES))
    raise InputError(f"{str(given)!r} is not a size; write it as 512K, 64M or 1G")


def parse_count(given: float | str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", str(given).removesuffix(".0" * isinstance(given, float))):
        raise InputError(f"{str(given)!r} is not a whole number above 0")
    return int(given)


def parse_pids(given: Iterable[int | str]) -> tuple[int, ...]:
    """Takes the output of pgrep and pidof as it is."""
    words = [word for each in given for word in re.split(r"[,\s]+", str(each).strip(", \n"))]
    for word in words:
        if not (word.isascii() and word.isdigit() and int(word)):
            raise InputError(f"{word!r} is not a pid")
    return tuple(map(int, words))
