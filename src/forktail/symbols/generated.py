"""Names for generated code. An address may have had several, one after the other."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from forktail.model.frames import Frame
from forktail.symbols.binary import Binary, Resolution
from forktail.symbols.jit_files import Damaged, Entry, Growth, entries

_MOST_NAMES = 4
_MOST_MATCHES = 4_000_000
"""Of an entry with an address. Beyond it, the file is taken for nonsense."""


def resolve_generated(binary: Binary, offsets: Iterable[int]) -> Resolution:
    """`frames` have the names that hold at any time, and `changes` those for a sample's time."""
    addresses = sorted(offsets)
    names: dict[int, str] = {}
    changes: dict[int, list[tuple[int, str]]] = {}
    try:
        with open(binary.copy or "", "rb") as file:
            histories, is_whole = _histories(file, binary.growth, addresses)
            for address, history in histories.items():
                names[address] = history[0].name
                if any(it.name != history[0].name for it in history):
                    callers = [it for it in history if it.may_call_at(address)]
                    names[address] = _either([it.name for it in callers or history])
                    changes[address] = _changes(history)
    except OSError:
        is_whole = False
    frames = {at: (Frame(names.get(at) or None, None, None, binary.path, at),) for at in addresses}
    lacks_names = not is_whole and len(names) < len(addresses)
    return Resolution(dict(frames), "no-jit-names" if lacks_names else None, changes=changes)


def _histories(
    file: BinaryIO, growth: Growth, addresses: list[int]
) -> tuple[dict[int, list[Entry]], bool]:
    """The entries that cover each address, and whether the file was of use up to its end."""
    has_entries = False

    def covered(start: int, size: int) -> range:
        return range(bisect_left(addresses, start), bisect_left(addresses, start + size))

    def is_wanted(start: int, size: int) -> bool:
        nonlocal has_entries
        has_entries = True
        return bool(covered(start, size))

    histories: dict[int, list[Entry]] = {}
    matches = 0
    try:
        for entry in entries(file, growth, is_wanted):
            rows = covered(entry.start, entry.size)
            if (matches := matches + len(rows)) > _MOST_MATCHES + len(addresses):
                return {}, False
            for row in rows:
                histories.setdefault(addresses[row], []).append(entry)
    except Damaged:
        return histories, False
    return histories, has_entries


def _either(names: Sequence[str]) -> str:
    distinct = [name or "?" for name in dict.fromkeys(names)]
    return " or ".join(distinct if len(distinct) <= _MOST_NAMES else [*distinct[:3], "others"])


def _changes(history: Sequence[Entry]) -> list[tuple[int, str]]:
    """Each name holds from its time on. Of the lines that came at once, the last stands."""
    names = {it.written: it.name for it in history if it.written}
    if not all(it.written for it in history):
        return [(0, _either([it.name for it in history]))]
    first, *later = sorted(names)
    changes = [(0, _either([names[first]]))]
    for earliest, latest in later:
        name = names[earliest, latest]
        if earliest < latest:
            changes.append((max(earliest, changes[-1][0]), _either([changes[-1][1], name])))
        changes.append((latest, _either([name])))
    return changes
