"""Gets the text out of a metadata file, which may be wrapped in packets."""

from forktail.ctf.model import MetadataError

_MAGIC = (0x75D11D57).to_bytes(4, "big")
# Magic, UUID, checksum, content size, packet size, three schemes, and the version.
_HEADER_BYTES = 37


def metadata_text(metadata: bytes) -> str:
    if metadata[:4] in (_MAGIC, _MAGIC[::-1]):
        metadata = _unwrap(metadata)
    text = metadata.decode("utf-8", "surrogateescape").removeprefix("\ufeff").rstrip("\0")
    if text.startswith("\x1e"):
        raise MetadataError("this is CTF 2, and only CTF 1.8 is supported", 1)
    if not text.strip():
        raise MetadataError("the metadata is empty", 1)
    return text


def _unwrap(packets: bytes) -> bytes:
    text = bytearray()
    offset = 0

    def failure(cause: str) -> MetadataError:
        return MetadataError(f"the packet at byte {offset} {cause}", text.count(b"\n") + 1)

    def size_at(start: int) -> int:
        field = packets[offset + start : offset + start + 4]
        return int.from_bytes(field, "big" if packets[:4] == _MAGIC else "little") // 8

    # Some tracers leave a stray byte at the end, so less than a magic number is no packet.
    while len(packets) - offset >= len(_MAGIC):
        header = packets[offset : offset + _HEADER_BYTES]
        if len(header) < _HEADER_BYTES:
            raise failure("is cut short")
        if header[:20] != packets[:20]:
            raise failure("has the wrong magic number or UUID")
        content_size, packet_size = size_at(24), size_at(28)
        if not _HEADER_BYTES <= content_size <= packet_size:
            raise failure("has an impossible size")
        if any(header[32:35]):
            raise failure("is compressed, encrypted or checksummed, which is not supported")
        text += packets[offset + _HEADER_BYTES : offset + content_size]
        if offset + content_size > len(packets):
            raise failure("is cut short")
        offset += packet_size
    return bytes(text)
