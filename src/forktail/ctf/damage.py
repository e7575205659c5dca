"""What could not be read, and why."""

from __future__ import annotations

from collections.abc import Callable

from forktail.ctf import _decoder

# A code for programs, and the cause for people.
Problem = tuple[str, str]

ZEROED = ("zeroed", "the bytes have been overwritten with zeros")
# The faults that sound data also gives when its end is missing.
RAN_OUT = ("overrun", "bad-length")
MAX_REMEMBERED = 50_000

# By the numbers of `enum fault` in walk.h.
_FAULTS = {
    1: ("overrun", "a field runs past the end of its packet"),
    2: ("bad-length", "a length of {:,} is more than the rest of its packet can hold"),
    3: ("bad-tag", "a variant's tag is {}, which selects none of its options"),
    4: ("zero-width", "too many values take up no space"),
    5: ("bad-event-id", "an event has the id {}, which the metadata does not declare"),
    6: ZEROED,
    7: ("bad-time", "an event's time is outside its packet's"),
    8: ("bad-integer", "a variable-length integer does not fit in 64 bits"),
    9: ("bad-stream-id", "the packet is of stream {}, which the metadata does not declare"),
}
BACKWARDS, NEEDS_MORE = 10, 11


def describe(fault: _decoder.Fault) -> Problem:
    code, cause = _FAULTS[fault[0]]
    return code, cause.format(fault[1])


class Loss:
    """Events are missing near `offset` in `file`, from `begin_ns` to `end_ns` where known."""

    begin_ns: int | None = None
    end_ns: int | None = None

    def __init__(self, file: str, offset: int) -> None:
        self.file = file
        self.offset = offset

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.file, self.offset))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({values})"


OnLoss = Callable[[Loss], object]


class Discard(Loss):
    """The tracer dropped `count` events itself, and said so. The trace is not damaged."""

    def __init__(self, file: str, offset: int, count: int) -> None:
        super().__init__(file, offset)
        self.count = count


class Damage(Loss):
    """`bytes` bytes from `offset` gave no events. It is 0 where the bytes are absent, or were kept.

    `code` is for programs and `cause` for people. Where known, `event` and `field` say what was
    being read, `after` is the type of the event before, `packets` counts missing packets, and
    `line` is the place in a metadata file.
    """

    event: str | None = None
    field: str | None = None
    after: str | None = None
    packets: int | None = None
    line: int | None = None

    def __init__(self, file: str, offset: int, bytes: int, code: str, cause: str) -> None:
        super().__init__(file, offset)
        self.bytes = bytes
        self.code = code
        self.cause = cause


class Losses:
    """Remembers what the passes over a trace have met. Reading it again counts nothing twice."""

    def __init__(self) -> None:
        self.damage: list[Damage] = []
        self.discarded = 0
        self._places: set[tuple[str, int, str, int | None]] = set()

    def note(self, damage: Damage) -> None:
        place = (damage.file, damage.offset, damage.code, damage.line)
        if place not in self._places and len(self.damage) < MAX_REMEMBERED:
            self._places.add(place)
            self.damage.append(damage)
