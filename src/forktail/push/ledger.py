"""How far a folder has been sent to one server, in a file that outlasts the sender."""

from __future__ import annotations

import fcntl
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from forktail.errors import InputError

_SIZE = 512
"""One sector, written in place: a kill cannot tear it, and a full disk has room for it."""


@dataclass
class Pushed:
    """What became of chunks. Each is counted once."""

    sent: int = 0
    deleted: int = 0
    """Gone before they were sent, as by --keep."""
    refused: int = 0
    """The server would not take a profile of theirs."""
    unreadable: int = 0
    """Damaged, or never finished."""
    waiting: int = 0
    """Finished, and left for the next run."""

    @property
    def dropped(self) -> int:
        return self.deleted + self.refused + self.unreadable


@dataclass
class Place:
    last: int | None = None
    """The number of the last chunk that is done with."""
    checksum: int = 0
    finished_ns: int = 0
    """These two tell that chunk from one of a later recording that has its number."""
    requests: int = 0
    """How many of the next chunk's have been answered."""
    is_refused: bool = False
    """Whether any of those was."""
    total: Pushed = field(default_factory=Pushed)


class Ledger:
    """The file is also the lock that keeps a second sender away."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        except OSError as error:
            raise InputError(
                f"cannot write {path}: {error.strerror}; give --state a file elsewhere"
            ) from None
        try:
            self.place = self._claim()
        except BaseException:
            self.close()
            raise

    def _claim(self) -> Place:
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another forktail push is using {self.path}; stop it first") from None
        if not (data := os.pread(self._fd, _SIZE, 0)):
            return Place()
        try:
            fields = json.loads(data)
            total = fields.pop("total")
            if all(isinstance(it, int) for it in (*total.values(), *filter(None, fields.values()))):
                return Place(**fields, total=Pushed(**total))
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        raise InputError(
            f"{self.path} is damaged, or is not forktail push's; "
            "without that file, every chunk is sent again"
        )

    @property
    def is_removed(self) -> bool:
        return os.fstat(self._fd).st_nlink == 0

    def save(self) -> None:
        os.pwrite(self._fd, json.dumps(asdict(self.place)).ljust(_SIZE - 1).encode() + b"\n", 0)
        os.fdatasync(self._fd)

    def close(self) -> None:
        os.close(self._fd)
