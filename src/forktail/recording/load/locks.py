"""What the collector tells of the locks that threads waited for."""

from typing import NamedTuple

from forktail.bulk import Column
from forktail.recording.load import decode
from forktail.recording.load.cpu import SampleBatch


class SeenLock(NamedTuple):
    """One lock may have several ids."""

    at: int
    pid: int
    kind: str
    address: int
    variable: int
    site: int
    offset: int
    lasted: bool
    """Whether a wait outlasted the look at its block. If none did, that may be a later block."""


class LockBatch(NamedTuple):
    samples: SampleBatch
    lock: Column


_seen_lock = decode.reader(SeenLock)


class LockEvents:
    def __init__(self) -> None:
        self.seen: dict[int, SeenLock] = {}
        self.waiters: list[LockBatch] = []
        self.holders: list[LockBatch] = []

    def add(self, name: str, fields: decode.Fields) -> None:
        if name == "lock_samples":
            batches = self.holders if fields["holding"] else self.waiters
            batches.append(LockBatch(decode.sample_batch(fields), fields["lock"]))
        elif fields["lasted"] or fields["id"] not in self.seen:
            self.seen[fields["id"]] = _seen_lock(fields)
