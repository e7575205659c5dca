"""Tells a trace's stream files from others, and reads their bytes."""

from __future__ import annotations

import errno
import os

_COPY_ENDINGS = (".bak", ".orig", ".tmp", "~")
_STRAY_ENDINGS = (".json", ".log", ".md", ".txt", *_COPY_ENDINGS)
# Where packets have no magic number, only its name can give a file away.
_FOREIGN_ENDINGS = (
    *(".c", ".csv", ".db", ".expect", ".gz", ".h", ".html", ".idx", ".ini", ".jpg", ".pdf"),
    *(".png", ".py", ".sh", ".svg", ".tar", ".tsdl", ".xml", ".xz", ".yaml", ".yml", ".zip"),
    *("license", "makefile", "notes", "readme"),
)
_FIRST_CHUNK = 4096
_LARGEST_CHUNK = 1 << 18


def stream_names(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(
            entry.name
            for entry in entries
            if entry.name != "metadata"
            and not entry.name.startswith((".", "metadata."))
            and entry.is_file()
            and not _is_copy(entry.path)
        )


def _is_copy(path: str) -> bool:
    """Of a stream that is there too. Without that, it is all there is of its events."""
    endings = (ending for ending in _COPY_ENDINGS if path.lower().endswith(ending))
    return any(os.path.isfile(path[: -len(ending)]) for ending in endings)


class StreamFile:
    """A file as long as it was when this object was made. Any method may raise OSError.

    It is open only during a read, since a trace can have more files than a process may hold open.
    It is not mapped, since a file that shrinks under a mapping kills the reader.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self.size = os.stat(path).st_size
        # How much `window` reads at once.
        self.window_bytes = _FIRST_CHUNK
        self._window, self._window_start = b"", 0

    def read(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes: fewer only at the end of the file."""
        start = offset - self._window_start
        count = min(count, self.size - offset)
        if count <= 0 or 0 <= start <= len(self._window) - count:
            return self._window[start : start + count] if count > 0 else b""
        descriptor = os.open(self._path, os.O_RDONLY | os.O_CLOEXEC)
        try:
            data = os.pread(descriptor, count, offset)
        finally:
            os.close(descriptor)
        if len(data) < count:
            raise OSError(errno.EIO, "it became shorter while it was read")
        return data

    def window(self, offset: int, count: int) -> tuple[bytes, int]:
        """Bytes that include `count` from `offset`, and the offset at which they start."""
        if not 0 <= offset - self._window_start <= len(self._window) - count:
            self.release()
            self._window = self.read(offset, max(count, self.window_bytes))
            self._window_start = offset
        return self._window, self._window_start

    def release(self) -> None:
        self._window = b""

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
        if not signature:
            return self._path.lower().endswith(_FOREIGN_ENDINGS + _STRAY_ENDINGS)
        head = self.read(0, _FIRST_CHUNK)
        if self._path.lower().endswith(_STRAY_ENDINGS):
            return not head.startswith(signature)
        if signature.startswith(head[:4]):
            return False
        # Only the start is judged, because the chunk may end in the middle of a character.
        text = head.decode("utf-8-sig", "surrogateescape")[: _FIRST_CHUNK // 8]
        is_text = "".join(text.split()).isprintable()
        has_extension = os.path.splitext(self._path)[1][1:2].isalpha()
        if not (is_text or has_extension) or not any(head):
            return False
        # An archive of the trace holds its packets too.
        foreign = self._path.lower().endswith(_FOREIGN_ENDINGS)
        return foreign or self.find(signature[-16:], 0, self.size) == self.size
