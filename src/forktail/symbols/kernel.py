"""Names in the running kernel, or in the excerpt of its symbols that a sender made."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence

from forktail.model.frames import Frame
from forktail.symbols.binary import Binary, Resolution

_LONGEST_FUNCTION = 1 << 20
_preloaded: list[bytes] = []


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _symbols() -> list[bytes]:
    """Addresses have a fixed width, so the lines sort as they do."""
    return sorted(_read("/proc/kallsyms").splitlines())


def _read_excerpt(path: str) -> list[bytes]:
    return sorted(re.findall(rb"^[0-9a-f]{16} \S \S+", _read(path), re.MULTILINE))


def preload() -> None:
    """The kernel takes a tenth of a second to list them, which is best spent while recording."""
    _preloaded[:] = _symbols()


def _covers(lines: list[bytes], address: int) -> bool:
    """The kernel proper never changes, but modules and BPF programs, which lie apart, do."""
    index = bisect_right(lines, b"%016x~" % address)
    return 0 < index < len(lines) and not any(b"[" in line for line in lines[index - 1 : index + 1])


def resolve_kernel(binary: Binary, addresses: Sequence[int]) -> Resolution:
    """`binary.build_id` is the id of the boot: the kernel lies elsewhere after each."""
    same_boot = _read("/proc/sys/kernel/random/boot_id").decode().strip() == binary.build_id
    lines = _preloaded if same_boot else []
    if binary.copy:
        lines = _read_excerpt(binary.copy)
    elif same_boot and not all(_covers(lines, address) for address in addresses):
        lines = _symbols()
    frames = {}
    for address in addresses:
        index = bisect_right(lines, b"%016x~" % address) - 1
        start, _, name, *_ = lines[index].split() if index >= 0 else (b"0", b"", b"")
        function = (
            name.decode(errors="replace") if address - int(start, 16) < _LONGEST_FUNCTION else None
        )
        frames[address] = (Frame(function, None, None, binary.path, address),)
    named = any(frame.function for (frame,) in frames.values())
    return Resolution(dict(frames), None if named else "no-kernel-names")
