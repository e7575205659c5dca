"""What could not be read, and why."""

from __future__ import annotations

from forktail.ctf import _decoder

ZEROED = ("zeroed", "the bytes have been overwritten with zeros")
# The faults that sound data also gives when its end is missing.
RAN_OUT = ("overrun", "bad-length")

# By the numbers of `enum fault` in fields.h.
_FAULTS = {
    1: ("overrun", "a field runs past the end of its packet"),
    2: ("bad-length", "a length is larger than the rest of its packet"),
    3: ("bad-tag", "a variant's tag selects none of its options"),
    4: ("zero-width", "too many values take up no space"),
    5: ("bad-event-id", "an event has an id that the metadata does not declare"),
    6: ZEROED,
    7: ("bad-time", "an event's time is far outside its packet's"),
}


class Damage:
    """`bytes` bytes from `offset` in the stream file `file` gave no events.

    `code` is for programs and `cause` for people. Where packets are absent, `bytes` is 0.
    """

    __slots__ = ("bytes", "cause", "code", "file", "offset")

    def __init__(self, file: str, offset: int, bytes: int, code: str, cause: str) -> None:
        self.file = file
        self.offset = offset
        self.bytes = bytes
        self.code = code
        self.cause = cause

    def _values(self) -> tuple[str, int, int, str, str]:
        return self.file, self.offset, self.bytes, self.code, self.cause

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Damage) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def __repr__(self) -> str:
        return f"Damage{self._values()!r}"


def describe(fault: _decoder.Fault) -> tuple[str, str]:
    """The code and the cause for a fault that the decoder found."""
    number, event, field = fault
    code, cause = _FAULTS[number]
    places = [f"{what} {name!r}" for what, name in (("event", event), ("field", field)) if name]
    return code, f"{cause} ({', '.join(places)})" if places else cause


class Losses:
    """Collects what the streams of a trace lost. Reading a stream again counts nothing twice."""

    def __init__(self) -> None:
        self.damage: list[Damage] = []
        self._places: set[tuple[str, int, str]] = set()
        self._discarded: dict[object, int] = {}

    def note(self, damage: Damage) -> None:
        place = (damage.file, damage.offset, damage.code)
        if place not in self._places:
            self._places.add(place)
            self.damage.append(damage)

    def note_discarded(self, stream: object, running_total: int) -> None:
        self._discarded[stream] = max(running_total, self._discarded.get(stream, 0))

    @property
    def discarded(self) -> int:
        return sum(self._discarded.values())
