"""A private, bounded store on disk. Any failure of it is a miss."""

from __future__ import annotations

import os
import threading
import zlib
from contextlib import suppress

from forktail.installation import cache_folder

MAX_BYTES = 256 << 20
_ENTRY_OVERHEAD = 64 << 10
"""Charged to each entry, which also bounds their number and so the cost of eviction."""


class Entry:
    """One value. `key` holds all that the value depends on; `label` only names the file."""

    def __init__(self, label: str, key: str) -> None:
        self._key = key.encode(errors="backslashreplace") + b"\0"
        self._name = f"{label}-{zlib.crc32(self._key):08x}"

    def load(self) -> bytes | None:
        try:
            path = os.path.join(cache_folder("symbols"), self._name)
            with open(path, "rb", opener=_open_without_blocking) as file:
                checksum, key, value = file.read(4), file.read(len(self._key)), file.read()
        except OSError:
            return None
        if key != self._key or checksum != _checksum(value):
            return None
        with suppress(OSError):
            os.utime(path)  # Eviction goes by last use.
        return value

    def store(self, value: bytes) -> None:
        if len(value) > MAX_BYTES // 2:
            return
        with suppress(OSError):
            folder = cache_folder("symbols", create=True)
            draft = os.path.join(folder, f"{self._name}.{os.getpid()}.{threading.get_ident()}")
            try:
                # No fsync: the checksum catches what a crash leaves behind.
                with open(draft, "wb", opener=_open_without_blocking) as file:
                    file.writelines((_checksum(value), self._key, value))
                os.replace(draft, os.path.join(folder, self._name))
            except BaseException:
                os.unlink(draft)
                raise
            _evict(folder)


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4, "little")


def _open_without_blocking(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW, 0o600)


def _evict(folder: str) -> None:
    entries = []
    with os.scandir(folder) as listing:
        for entry in listing:
            with suppress(OSError):  # Another process may be evicting too.
                status = entry.stat(follow_symlinks=False)
                entries.append((status.st_mtime_ns, status.st_size + _ENTRY_OVERHEAD, entry.path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES:
            with suppress(OSError):
                os.unlink(path)
