from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NewType, TypeAlias

class Event(NamedTuple):
    name: str
    time_ns: int | None
    fields: dict[str, Any]
    context: dict[str, Any]
    stream: str
    trace: str

class EnumValue(NamedTuple):
    value: int
    labels: tuple[str, ...]

# The names from here to the functions exist only for type checkers.
LoadedPlan = NewType("LoadedPlan", object)
Merge = NewType("Merge", object)

class Run: ...

# Child node, name, and the lowest and highest value that select it.
Branch: TypeAlias = tuple[int, str, int, int]
# Kind, flags, roles, bits, detail, store, load, alignment, least bits, length, branches, steps.
NodeRow: TypeAlias = tuple[
    int, int, int, int, int, int, int, int, int, int, tuple[Branch, ...], tuple[int, ...]
]
# Id, name, context, payload. An absent scope is -1.
EventRow: TypeAlias = tuple[int, str, int, int]
# The id's bits and highest value, the timestamp's place and bits, and whether both are big-endian.
Shortcut: TypeAlias = tuple[int, int, int, int, bool]
# Id, packet context, event header, common context, (frequency, seconds, cycles), shortcut, events.
StreamRow: TypeAlias = tuple[
    int, int, int, int, tuple[int, int, int], Shortcut, tuple[EventRow, ...]
]
# Nodes, packet header, streams, registers, first register to clear: see plan.h.
PlanSource: TypeAlias = tuple[tuple[NodeRow, ...], int, tuple[StreamRow, ...], int, int]
# Number, the value to blame, event type, field, and the type of the event before.
Fault: TypeAlias = tuple[int, int, str | None, str | None, str | None]
# Plan, a byte for each event type that says if it is wanted, 8 bytes for each that count it, the
# most events in a run (0 to only count them), trace, file, and bytes that the output needs.
Job: TypeAlias = tuple[LoadedPlan, bytes, bytearray, int, str, str, bytes]
# Each yields the runs of one stream, and its losses.
Sources: TypeAlias = tuple[Iterable[object], ...]

def load_plan(source: PlanSource, /) -> LoadedPlan: ...
def read_head(
    plan: LoadedPlan, data: bytes, /
) -> tuple[tuple[int | None, ...], int, int, int, Fault | None]:
    """Values by role (for the UUID, its first bit), the stream's index, the next bit, and the
    checksum's first bit."""

def scan(
    job: Job,
    wanted_clocks: tuple[int, int],
    head: bytes,
    data: bytes,
    packet_start: int,
    position: int,
    end: int,
    beyond: int,
    trust: tuple[bool, int, int],
    clock: int,
    floor: int,
    /,
) -> tuple[Run, int, int, int, int, Fault | None]:
    """Places are bits of `data`. `trust` is whether to look for zeros, and the clock's bounds.
    `floor` is the last event's clock.

    Returns the run, its number of events, and the position, clock and floor to go on from."""

def start_merge(sources: Sources, /) -> Merge: ...
def take_events(merge: Merge, stream_bytes: int, packed: bool, /) -> list[Event]:
    """Empty only at the end. Losses are passed over."""

def print_events(
    sources: Sources,
    style: int,
    write: Callable[[bytes], object],
    on_loss: Callable[[Any], object],
    /,
) -> None:
    """A job's bytes come before the event's name in text, and after its fields in JSON."""

def read_columns(
    sources: Sources, forms: tuple[tuple[str, int, int], ...], /
) -> tuple[bytearray, bytearray, list[bytearray], list[Any]]:
    """Times, event type numbers, a column for each form, and the objects: see columns.c.

    A job's bytes are 32-bit words: each node's column, then the number of its plan's first type."""

def encode_run(run: Run, /) -> tuple[bytearray, bytearray, int, int, int]:
    """The packet's own fields, the events, their number, and their first and last clock values.

    A job's bytes say of each node whether its length or its choice is written before it."""

def copy_run(
    run: Run,
    context: bytes,
    clocks: tuple[int, int],
    shift: int,
    replaced: list[bytes | None] | None,
    /,
) -> tuple[bytearray, int, int, int, int, dict[int, int], bytearray, int]:
    """Copies the events within `clocks`, each with `context`, and with `shift` added to its clock.
    `replaced` may have another payload for any event of the run. Payloads must be in whole bytes.

    Returns the events, their number, the number left out, the first and last clock values, the
    clock at each stack's first use, their texts with a NUL after each, and their types' flags.

    A job's bytes are two 32-bit words for each type: its new id, and flags as in copy.c."""

def run_clocks(run: Run, /) -> tuple[int, int]:
    """Those of its first and last events."""

def run_types(run: Run, /) -> list[int]:
    """For each event, its type's place in the plan's events."""
