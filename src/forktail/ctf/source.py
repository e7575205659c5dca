"""From a metadata file to a plan: unwraps the text, and hands it to the parser for its language."""

from __future__ import annotations

import os

from forktail.ctf import tsdl
from forktail.ctf.model import MAX_FLAWS, Flaws, LimitError, MetadataError
from forktail.ctf.plan import Plan

MAX_METADATA_BYTES = 16 << 20

_MAGIC = (0x75D11D57).to_bytes(4, "big")
# Magic, UUID, checksum, content size, packet size, three schemes, and the version.
_HEADER_BYTES = 37
# An extension of CTF 2 adds three spare bytes and the header's size. LTTng does not, though it too
# says version 2, so it is that size which tells: no text has those bytes.
_LONG_HEADER_BYTES = 44
_SIGNATURE_BYTES = 20


def read_metadata(path: str) -> bytes:
    # Opening a FIFO would wait for ever.
    if os.path.exists(path) and not os.path.isfile(path):
        raise MetadataError("it is not a regular file")
    try:
        with open(path, "rb") as file:
            return file.read(min(os.path.getsize(path), MAX_METADATA_BYTES + 1))
    except OSError as error:
        remedy = "; ask its owner for read access" * isinstance(error, PermissionError)
        raise MetadataError(f"{error.strerror}{remedy}") from None


def compile_metadata(metadata: bytes) -> Plan:
    """Raises MetadataError, unless what is wrong leaves some event type whole."""
    if len(metadata) > MAX_METADATA_BYTES:
        raise LimitError(f"it is larger than {MAX_METADATA_BYTES >> 20} MiB")
    flaws = Flaws()
    try:
        text = _text(metadata, flaws)
        if text.lstrip(" \t\r\n").startswith(("\x1e", "{")):
            from forktail.ctf import ctf2

            plan = Plan(ctf2.parse(text, flaws), flaws)
        else:
            plan = Plan(tsdl.parse(text, flaws), flaws)
    except LimitError:
        raise
    except MetadataError as error:
        # A later error is most likely the result of the first.
        raise (flaws[0] if flaws else error) from None
    if flaws and not plan.events:
        raise flaws[0]
    return plan


def _text(metadata: bytes, flaws: Flaws) -> str:
    if metadata[:4] in (_MAGIC, _MAGIC[::-1]):
        metadata = _unwrap(metadata, flaws)
    if metadata[:2] in (b"\xff\xfe", b"\xfe\xff"):
        text = metadata.decode("utf-16", "replace")
    else:
        text = metadata.decode("utf-8", "surrogateescape").removeprefix("\ufeff")
    text = text.rstrip("\0")
    if not text.strip():
        raise MetadataError("the metadata is empty", 1)
    return text


def _unwrap(packets: bytes, flaws: Flaws) -> bytes:
    text = bytearray()
    offset = lines = 0

    def size_at(start: int) -> int:
        field = packets[offset + start : offset + start + 4]
        return int.from_bytes(field, "big" if packets[:4] == _MAGIC else "little") // 8

    # Some tracers leave a stray byte at the end, so less than a magic number is no packet.
    while len(packets) - offset >= len(_MAGIC):
        header = packets[offset : offset + _HEADER_BYTES]
        is_long = header[35:36] == b"\2" and size_at(40) == _LONG_HEADER_BYTES
        start = _LONG_HEADER_BYTES if is_long else _HEADER_BYTES
        content_size, packet_size = size_at(24), size_at(28)
        if len(header) < _HEADER_BYTES:
            cause = "is cut short"
        elif header[:_SIGNATURE_BYTES] != packets[:_SIGNATURE_BYTES]:
            cause = "has the wrong magic number or UUID"
        elif not start <= content_size <= packet_size:
            cause = "has an impossible size"
        elif any(header[32:35]):
            cause = "is compressed, encrypted or checksummed, which is not supported"
        else:
            # A wrong size must not swallow the packets after it.
            end = packets.find(packets[:_SIGNATURE_BYTES], offset + 1, offset + packet_size)
            end = offset + packet_size if end < 0 else end
            content = packets[offset + start : min(offset + content_size, end)]
            text += content
            lines += content.count(b"\n")
            if len(content) == content_size - start:
                offset = end
                continue
            cause = "is cut short"
        flaws.add(MetadataError(f"the packet at byte {offset} {cause}", lines + 1))
        offset = packets.find(packets[:_SIGNATURE_BYTES], offset + 1)
        if offset < 0 or len(flaws) == MAX_FLAWS:
            break
        # Neither language allows it, so the declarations on either side cannot join up.
        text += b"\0"
    return bytes(text)
