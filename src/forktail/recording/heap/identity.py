"""Ids by which a leak can be recognised in another build."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence

from forktail.model.frames import Stack, down_to_entry


def _signature(kind: str, stack: Stack) -> str:
    """No addresses, lines or folders: they change with every edit and every checkout."""
    parts = [kind]
    for frame in down_to_entry(stack):
        parts.append(frame.function or os.path.basename(frame.module or ""))
    if stack:
        parts.append(os.path.basename(stack[0].file or stack[0].module or ""))
    return "\n".join(parts)


def leak_ids(kind: str, stacks: Sequence[Stack]) -> list[str]:
    """One for each stack. Those that pass through the same functions are told apart by order."""
    twins: dict[str, list[int]] = {}
    for index, stack in enumerate(stacks):
        twins.setdefault(_signature(kind, stack), []).append(index)

    def place(index: int) -> list[tuple[int, int]]:
        return [(frame.line or 0, frame.offset or 0) for frame in stacks[index]]

    ids = [""] * len(stacks)
    for signature, indexes in twins.items():
        for rank, index in enumerate(sorted(indexes, key=place) if indexes[1:] else indexes):
            text = f"{signature}\n{rank}".encode(errors="backslashreplace")
            ids[index] = hashlib.blake2s(text, digest_size=6).hexdigest()
    return ids
