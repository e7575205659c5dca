"""Which agent an ELF file would need, by the names of `forktail kit`."""

from __future__ import annotations

import struct

_PT_INTERP = 3
_HARD_FLOAT = 0x400
_ARCHITECTURES = {(True, 62): "x86_64", (True, 183): "aarch64", (False, 3): "i386"}
_ARM = (False, 40)
_LITTLE_ENDIAN = b"\1"
_FAMILIES = (("x86_64", "i386", "x32"), ("aarch64", "armv7", "armv5"))


def interpreter_of(data: bytes) -> bytes | None:
    """`data` is the start of the file. Raises struct.error if it is too short."""
    is_wide = data[4] == 2
    table, entry_size, count = struct.unpack_from("<32xQ14xHH" if is_wide else "<28xI10xHH", data)
    for index in range(count):
        form = "<I4xQ16xQ" if is_wide else "<II8xI"
        kind, offset, size = struct.unpack_from(form, data, table + index * entry_size)
        if kind == _PT_INTERP:
            return data[offset : offset + size]
    return None


def target_of(data: bytes) -> str | None:
    """None if there is no kit for it. A library's libc is told by a name that only glibc has."""
    if data[5:6] != _LITTLE_ENDIAN:
        return None
    machine = (data[4] == 2, struct.unpack_from("<18xH", data)[0])
    arch = _ARCHITECTURES.get(machine)
    if machine == _ARM:
        arch = "armv7" if struct.unpack_from("<36xI", data)[0] & _HARD_FLOAT else "armv5"
    interpreter = interpreter_of(data)
    is_musl = b"musl" in interpreter if interpreter else b"GLIBC_" not in data
    return f"{arch}-{'musl' if is_musl else 'gnu'}" if arch else None


def family_of(target: str) -> tuple[str, ...]:
    """The architectures whose programs one kernel can run side by side."""
    return next((each for each in _FAMILIES if target.partition("-")[0] in each), ())
