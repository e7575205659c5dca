"""Events that spell out each `forktail_stack`, which means nothing outside its recording."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from forktail.errors import InputError
from forktail.exports.ctf.metadata import EXTENDED_ID, WHOLE_HEADER, Metadata
from forktail.model.frames import Frame
from forktail.recording import Recording

FirstUses = dict[int, tuple[int, bytes]]
"""By a stack's number, the clock and the context of the first event that has it."""

_MEMBERS = """\
        uint32_t _forktail_stack;
        uint8_t _complete;
        uint32_t __frames_length;
        string _frames[__frames_length];
"""


def _spelled(frame: Frame) -> bytes:
    address = f"{frame.module or '?'}{'' if frame.offset is None else f'+{frame.offset:#x}'}"
    place = f"{frame.file}:{frame.line}" if frame.file and frame.line else frame.file or address
    text = f"{frame.function} at {place}" if frame.function else place
    return text.replace("\0", "").encode(errors="backslashreplace") + b"\0"


def stack_events(
    recording: Recording, metadata: Metadata, uses: FirstUses
) -> Iterator[tuple[int, bytes]]:
    """In time order, each with its clock."""
    id = metadata.declare("forktail:stack", _MEMBERS)
    for number, (clock, context) in sorted(uses.items(), key=lambda use: use[1][0]):
        try:
            frames, complete = recording.event_stack(number)
        except InputError:  # it was in a damaged packet
            frames, complete = (), False
        head = WHOLE_HEADER.pack(EXTENDED_ID, id, clock) + context
        counts = struct.pack("<IBI", number, complete, len(frames))
        yield clock, b"".join([head, counts, *map(_spelled, frames)])
