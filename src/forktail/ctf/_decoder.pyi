from typing import Any, NamedTuple, NewType, TypeAlias, TypeVar

_T = TypeVar("_T")

class Event(NamedTuple):
    name: str
    time_ns: int | None
    fields: dict[str, Any]
    context: dict[str, Any]
    stream: str

class EnumValue(NamedTuple):
    value: int
    labels: tuple[str, ...]

# The names from here to the functions exist only for type checkers.
LoadedPlan = NewType("LoadedPlan", object)

# Child node, name, and the lowest and highest value that select it.
Branch: TypeAlias = tuple[int, str, int, int]
# Kind, flags, role, bits, store, load, alignment, least bits, length, branches: see plan.h.
Node: TypeAlias = tuple[int, int, int, int, int, int, int, int, int, tuple[Branch, ...]]
# Name, context node, payload node, and whether to make events of it.
EventEntry: TypeAlias = tuple[str, int | None, int | None, bool]
# Header node, context node, events by id, default id, clock origin, clock scale: see events.h.
Layout: TypeAlias = tuple[
    int | None, int | None, dict[int, EventEntry], int, int | None, tuple[int, int] | None
]
# Plan, registers of 8 bytes each, packet, first bit, end bit, clock.
Place: TypeAlias = tuple[LoadedPlan, bytearray, bytes, int, int, int]
# By role: value, first bit, bits.
Marks: TypeAlias = dict[int, tuple[Any, int, int]]
# Number, event name, field name.
Fault: TypeAlias = tuple[int, str | None, str | None]
# What was read, the next bit, the clock, and the fault that stopped the reading.
Outcome: TypeAlias = tuple[_T, int, int, Fault | None]

def load_plan(nodes: tuple[Node, ...], /) -> LoadedPlan: ...
def read_scope(place: Place, node: int | None, marks: Marks, /) -> Outcome[dict[str, Any]]:
    """Fields with a role go to `marks`, and the others are returned."""

def read_events(
    place: Place,
    layout: Layout,
    stream: str,
    packet_context: dict[str, Any],
    times: tuple[int, int] | None,
    limit: int,
    packed: bool,
    /,
) -> Outcome[list[Event]]:
    """`times` bounds the clock. None says that a checksum vouches for the bytes."""
