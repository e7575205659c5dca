"""Names in the running kernel."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable

from forktail.model.frames import Frame
from forktail.symbols.binary import Binary, Resolution

_LONGEST_FUNCTION = 1 << 20


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def resolve_kernel(binary: Binary, addresses: Iterable[int]) -> Resolution:
    """`binary.build_id` is the id of the boot: the kernel lies elsewhere after each."""
    same_boot = _read("/proc/sys/kernel/random/boot_id").decode().strip() == binary.build_id
    # Addresses have a fixed width, so the lines sort as they do.
    lines = sorted(_read("/proc/kallsyms").splitlines()) if same_boot else []
    frames = {}
    for address in addresses:
        index = bisect_right(lines, b"%016x~" % address) - 1
        start, _, name, *_ = lines[index].split() if index >= 0 else (b"0", b"", b"")
        function = name.decode() if address - int(start, 16) < _LONGEST_FUNCTION else None
        frames[address] = (Frame(function, None, None, binary.path, address),)
    named = any(frame.function for (frame,) in frames.values())
    return Resolution(dict(frames), None if named else "no-kernel-names")
