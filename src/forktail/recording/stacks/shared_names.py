"""What the chunks of one run lend each other, for binaries that have since been replaced.

The collector copies such a file into the chunk in which it notices that, and `record` names every
location of the run in the last chunk. Either outlasts the earlier chunks, which are deleted first.
"""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from functools import cached_property
from typing import Any

from forktail.capture.chunk_folders import later_chunks
from forktail.recording.load.contents import Contents

Entries = dict[str, dict[str, Any]]


class SharedNames:
    def __init__(self, contents: Contents, chunks: list[str]) -> None:
        self._contents = contents
        self._chunks = chunks

    @cached_property
    def _later(self) -> list[str]:
        return later_chunks(self._chunks[-1])

    @cached_property
    def copies(self) -> dict[str, str]:
        """By binary. The newest of its own chunks has the longest map of a JIT."""
        found: dict[str, str] = {}
        for chunk in (*reversed(self._chunks), *self._later):
            folder = os.path.join(chunk, "binaries")
            with contextlib.suppress(OSError):
                for name in os.listdir(folder):
                    found.setdefault(name, os.path.join(folder, name))
        return found

    def _of_the_last(self) -> Entries:
        with contextlib.suppress(OSError, ValueError, KeyError, zlib.error, IndexError):  # noqa: SIM117
            with open(os.path.join(self._later[-1], "symbols"), "rb") as file:
                entries: Entries = json.loads(zlib.decompress(file.read()))["binaries"]
                return entries
        return {}

    def known(self, stored: Entries) -> Entries:
        """Of just these contents' locations: what is stored may be of more chunks, or of fewer.
        A JIT's names depend on the period, so they are always read again."""
        offsets: dict[str, list[str]] = {}
        for binary, offset in self._contents.locations.values():
            if (file := self._contents.binaries.get(binary)) and file.path != "[generated]":
                offsets.setdefault(str(binary), []).append(str(offset))

        def is_sound(entry: dict[str, Any] | None) -> bool:
            return entry is not None and not entry["problem"]

        lent, entries = self._of_the_last(), {}
        for id, wanted in offsets.items():
            own = stored.get(id)
            if entry := own if is_sound(own) or not is_sound(lent.get(id)) else lent[id]:
                frames = entry["frames"]
                entries[id] = entry | {"frames": {it: frames[it] for it in wanted if it in frames}}
        return entries
