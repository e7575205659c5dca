"""Finds a trace's stream files and reads their bytes."""

from __future__ import annotations

import os

_STRAY_ENDINGS = (".bak", ".json", ".log", ".md", ".orig", ".tmp", ".txt", "~")
_FIRST_CHUNK = 4096
_LARGEST_CHUNK = 1 << 20


def stream_names(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(
            entry.name
            for entry in entries
            if entry.name != "metadata"
            and not entry.name.startswith(".")
            and not entry.name.endswith(_STRAY_ENDINGS)
            and entry.is_file()
        )


class StreamFile:
    """A file as long as it was when this object was made.

    It is open only during a read, since a trace can have more files than a process may hold open.
    It is not mapped, since a file that shrinks under a mapping kills the reader.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self.size = os.stat(path).st_size

    def read(self, offset: int, count: int) -> bytes:
        with open(self._path, "rb") as file:
            file.seek(offset)
            return file.read(max(0, min(count, self.size - offset)))

    def find(self, needle: bytes, start: int, end: int) -> int:
        """The first offset from `start` at which `needle` begins, or `end` if none is before it."""
        size = _FIRST_CHUNK
        while needle and start < end:
            size = min(2 * size, _LARGEST_CHUNK, end - start)
            found = self.read(start, size + len(needle) - 1).find(needle)
            if found >= 0:
                return start + found
            start += size
        return end

    def is_stray(self, signature: bytes) -> bool:
        """Whether this is some other file. In doubt it is a stream, so that its loss is told."""
        head = self.read(0, _FIRST_CHUNK)
        if not signature or signature.startswith(head[:4]):
            return False
        # Only the start is judged, because the chunk may end in the middle of a character.
        text = "".join(head.decode("utf-8", "surrogateescape")[: _FIRST_CHUNK // 8].split())
        is_text = text.isprintable()
        has_extension = os.path.splitext(self._path)[1][1:2].isalpha()
        if not (is_text or has_extension) or not any(head):
            return False
        return self.find(signature[-16:], 0, self.size) == self.size
