"""The frames that a sender and the relay exchange: see docs/internals/relay-protocol.md."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from forktail._checksum import crc32
from forktail.errors import ForktailError

VERSION = 1
LARGEST_PAYLOAD = 16 << 20
LARGEST_HELLO = 1024
LARGEST_REPLY = 2048

_MAGIC = b"FTRL"
_HEAD = struct.Struct("<4sHHIQII")
HEAD_BYTES = _HEAD.size
_ID_BYTES = 16


class Kind(IntEnum):
    HELLO = 1
    WELCOME = 2
    REFUSAL = 3
    ACK = 4
    PING = 5
    REQUEST = 6
    PACKETS = 16
    METADATA = 17
    BINARY = 18
    ANSWER = 19
    END = 20
    CHUNK = 21
    CARRY = 22


class Severity(IntEnum):
    PASSING = 0
    """The sender is to try again."""
    SERIOUS = 1
    """The same, and its user should hear of it."""
    FINAL = 2


class Refusal(ForktailError):
    def __init__(self, message: str, severity: Severity = Severity.FINAL) -> None:
        super().__init__(message)
        self.severity = severity

    def frame(self) -> bytes:
        payload = bytes([self.severity]) + str(self).encode(errors="replace")
        return encode(Kind.REFUSAL, 0, payload[:LARGEST_REPLY])


class Frame(NamedTuple):
    kind: int
    number: int
    payload: memoryview


def encode(kind: Kind, number: int, payload: bytes = b"") -> bytes:
    head = _HEAD.pack(_MAGIC, VERSION, kind, len(payload), number, crc32(payload), 0)[:-4]
    return head + crc32(head).to_bytes(4, "little") + payload


def frame_size(data: memoryview, limit: int) -> int:
    """How many bytes `data` must have before `decode` can take a frame off it.

    The head is checked first, so that damage is never taken for another version or a huge frame.
    """
    if not _MAGIC.startswith(data[: len(_MAGIC)]):
        raise Refusal("what it sent is garbage, not forktail's protocol", Severity.PASSING)
    if len(data) < HEAD_BYTES:
        return HEAD_BYTES
    _, version, _, size, _, _, checksum = _HEAD.unpack_from(data)
    if checksum != crc32(data[: HEAD_BYTES - 4]):
        raise Refusal("a frame's head failed its checksum", Severity.PASSING)
    if version != VERSION:
        raise Refusal(
            f"the sender speaks version {version} of the protocol, and the relay {VERSION}; "
            "use the same release of forktail on both"
        )
    if size > limit:
        raise Refusal(f"a frame of {size:,} bytes is too large; the limit is {limit:,}")
    return HEAD_BYTES + int(size)


def decode(data: memoryview) -> Frame:
    """`data` is exactly one frame, as `frame_size` measured it."""
    _, _, kind, _, number, checksum, _ = _HEAD.unpack_from(data)
    if checksum != crc32(data[HEAD_BYTES:]):
        raise Refusal("a frame failed its checksum", Severity.PASSING)
    return Frame(kind, number, data[HEAD_BYTES:])


class Fields:
    """Reads a payload from the front."""

    def __init__(self, payload: memoryview) -> None:
        self.rest = payload

    def take(self, size: int) -> bytes:
        if size > len(self.rest):
            raise Refusal("a frame is too short for its fields")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return bytes(taken)

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def string(self) -> bytes:
        return self.take(self.number(1))

    def text(self) -> str:
        return self.string().decode(errors="surrogateescape")


@dataclass(frozen=True, slots=True)
class Hello:
    acknowledged: int
    """The last frame that the sender no longer has."""
    id: bytes
    token: bytes
    host: str
    name: str

    @classmethod
    def parse(cls, frame: Frame) -> Hello:
        if frame.kind != Kind.HELLO:
            raise Refusal("the first frame is not a hello")
        fields = Fields(frame.payload)
        id, token = fields.take(_ID_BYTES), fields.string()
        return cls(frame.number, id, token, fields.text(), fields.text())
