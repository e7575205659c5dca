"""The parts of RSS, and shared memory, in words."""

from __future__ import annotations

from collections.abc import Iterable

from forktail.model.usage import SharedMapping, Usage
from forktail.wording.numbers import size

_NAMES = {"/dev/zero": "anonymous", "/anon_hugepage": "anonymous huge pages", "": "all the rest"}


def rss_parts(usage: Usage) -> str | None:
    """At the highest sample that tells them apart."""
    known = (each for each in usage.timeline if each.private_bytes is not None)
    if not (it := max(known, key=lambda each: each.rss_bytes or 0, default=None)):
        return None
    private, shared, file = map(size, (it.private_bytes, it.shared_bytes, it.file_bytes))
    return f"{private} private, {shared} shared, {file} file-backed"


def _name(path: str) -> str:
    return f"System V key 0x{path[5:]}" if path.startswith("/SYSV") else _NAMES.get(path, path)


def shared_mappings(usage: Iterable[Usage]) -> list[tuple[str, list[str]]]:
    """The largest first, each once, with the processes that had it mapped."""
    owners: dict[SharedMapping, list[str]] = {}
    for each in usage:
        for mapping in each.shared_mappings:
            owners.setdefault(mapping, []).append(each.process)
    return [
        (f"{size(it.bytes)} of shared memory ({_name(it.name)})", owners[it])
        for it in sorted(owners, key=lambda mapping: -mapping.bytes)
    ]
