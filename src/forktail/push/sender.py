"""Goes through a folder's chunks in order, and accounts for every number."""

from __future__ import annotations

import gc
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from forktail.errors import InputError
from forktail.push.delivery import Delivery
from forktail.push.ledger import Ledger, Place, Pushed
from forktail.push.profiles import Requests
from forktail.recording.chunks import finished_chunks
from forktail.wording.numbers import counted

_FIRST = 1
_FINISHED = "finished"
Fate = Literal["sent", "deleted", "refused", "unreadable"]


def _number(chunk: Path) -> int:
    return int(chunk.name.removeprefix("chunk-"))


def _identity(chunk: Path) -> tuple[int, int] | None:
    """The mark names the recorder's run. None if the chunk is gone."""
    mark = chunk / _FINISHED
    try:
        return zlib.crc32(mark.read_bytes()), mark.stat().st_mtime_ns
    except OSError:
        return None


class Sender:
    def __init__(
        self,
        ledger: Ledger,
        delivery: Delivery,
        read: Callable[[Path], Requests],
        pushed: Pushed,
        tell: Callable[[str], None],
    ) -> None:
        self.ledger, self._delivery, self._read = ledger, delivery, read
        self._pushed, self._tell = pushed, tell
        self._notes: Sequence[str] = ()
        self._is_saved = True

    def unsent(self, chunks: Sequence[Path]) -> list[Path]:
        place = self.ledger.place
        done = [it for it in chunks if place.last is not None and _number(it) <= place.last]
        if done and self._is_of_another_recording(done[-1]):
            self._tell(f"{done[-1].parent} has a new recording, which is sent from its start")
            self.ledger.place, done = Place(total=place.total), []
        return list(chunks[len(done) :])

    def _is_of_another_recording(self, chunk: Path) -> bool:
        place, identity = self.ledger.place, _identity(chunk)
        if identity is None:
            return False
        if _number(chunk) != place.last or not place.checksum:
            return identity[1] > place.finished_ns
        return identity[0] != place.checksum

    def send(self, chunk: Path) -> None:
        self._delivery.check_time()
        identity = _identity(chunk)
        self._account_for_those_before(chunk, identity[1] if identity else 0)
        fate = self._fate(chunk)
        if fate == "deleted":
            self._tell(f"{chunk.name} was deleted before it was sent; give --keep more")
        self._count(fate)
        self._move_past(_number(chunk), *identity or (0, 0))
        gc.collect()  # a recording is full of cycles, and the command line collects none

    def _missing_before(self, chunk: Path) -> range:
        last = self.ledger.place.last
        return range(_FIRST if last is None else last + 1, _number(chunk))

    def _account_for_those_before(self, chunk: Path, finished_ns: int) -> None:
        if not (missing := self._missing_before(chunk)):
            return
        for each in finished_chunks(chunk.parent):  # it may have been finished after the listing
            if _number(each) in missing:
                self.send(each)
        if not (missing := self._missing_before(chunk)):
            return
        names = (each for each in chunk.parent.glob("chunk-*") if each.name[6:].isdecimal())
        left = sorted(each for each in names if _number(each) in missing)
        for each in left:
            self._tell(f"{each.name} was never finished, and is not sent")
        if deleted := len(missing) - len(left):
            self._tell(f"{counted(deleted, 'chunk')} had been deleted unsent; give --keep more")
        self._count("unreadable", len(left))
        self._count("deleted", deleted)
        self._move_past(missing[-1], 0, finished_ns)

    def _fate(self, chunk: Path) -> Fate:
        def is_there() -> bool:
            return (chunk / _FINISHED).exists()

        try:
            bodies, notes = self._read(chunk)
        except (InputError, OSError) as error:
            if not is_there():
                return "deleted"
            self._tell(f"{chunk.name} is not sent: {error}")
            return "unreadable"
        if not is_there():  # what was read may be half of it
            return "deleted"
        for note in (each for each in notes if each not in self._notes):
            self._tell(f"{chunk.name}: {note}")
        self._notes, place = notes, self.ledger.place
        for body in bodies[place.requests :]:
            if (answer := self._delivery.deliver(body, is_there)) is None:
                return "deleted"
            if answer.verdict == "refused" and not place.is_refused:
                place.is_refused = True
                self._tell(f"{chunk.name} is refused: {answer.reason}")
            place.requests += 1
            self._save()
        return "refused" if place.is_refused else "sent"

    def _count(self, fate: Fate, chunks: int = 1) -> None:
        for tally in (self._pushed, self.ledger.place.total):
            vars(tally)[fate] += chunks

    def _move_past(self, number: int, checksum: int, finished_ns: int) -> None:
        """0 is for what is not known."""
        old = self.ledger.place
        self.ledger.place = Place(number, checksum, finished_ns or old.finished_ns, total=old.total)
        self._save()

    def _save(self) -> None:
        """To stop for a full disk would lose chunks, and to go on at worst repeats some."""
        try:
            self.ledger.save()
            self._is_saved = True
        except OSError as error:
            if self._is_saved:
                self._tell(
                    f"cannot write {self.ledger.path}: {error.strerror}; "
                    "until it can be, a restart sends chunks again"
                )
            self._is_saved = False
