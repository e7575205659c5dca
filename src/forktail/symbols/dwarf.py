"""Lines and inlined calls from DWARF, read by symbolic in a worker process."""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import BinaryIO

from forktail.symbols.cache import Entry
from forktail.symbols.elf import ElfFile
from forktail.symbols.excerpt import write_excerpt

Call = tuple[str, str, int]
"""Linker name, file and line; empty or zero where unknown."""
Calls = dict[int, list[Call]]
"""By address, innermost first."""

_WORKER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "dwarf_worker.py")
_UNNAMED = ("", "?", "<unnamed>")
_ADDRESS_SPAN = 0xFFFFFFFF  # symbolic keeps 32 bits.
BASE_SECONDS = 20
_BYTES_PER_SECOND = 1 << 20  # Over ten times slower than a conversion runs.


def symbolic_folder() -> str | None:
    """Where symbolic is installed, found without importing it."""
    try:
        spec = find_spec("symbolic")
    except (ImportError, ValueError):
        return None
    return os.path.dirname(spec.origin) if spec and spec.origin else None


def calls_at(elf: ElfFile, addresses: Sequence[int], converted: Entry) -> Calls | None:
    """The calls at the sorted `addresses`, or None if the DWARF could not be read.

    `converted` keeps symbolic's table of the whole file, if one has to be made.
    """
    base = elf.load_address
    addresses = [address for address in addresses if 0 <= address - base < _ADDRESS_SPAN]
    if not addresses:
        return {}
    calls = _from_converted(elf, addresses, converted)
    if calls is None:
        calls = _from_excerpt(elf, addresses)
    if calls is None:
        calls = _ask(elf, elf.fd, addresses, keep_in=converted)
    return calls


def _from_converted(elf: ElfFile, addresses: list[int], converted: Entry) -> Calls | None:
    table = converted.load()
    if table is None:
        return None
    try:
        with _memory_file() as file:
            file.write(table)
            file.flush()
            return _ask(elf, file.fileno(), addresses, is_converted=True)
    except OSError:
        return None


def _from_excerpt(elf: ElfFile, addresses: list[int]) -> Calls | None:
    try:
        with _memory_file() as file:
            if not write_excerpt(elf, addresses, file):
                return None
            calls = _ask(elf, file.fileno(), addresses)
    except OSError:
        return None
    if calls is None or elf.section(".gnu_debugaltlink"):
        return calls  # Names in dwz's shared file are missing from a whole conversion too.
    # With LLVM's LTO, the name of an inlined function can be in a unit that was left out.
    complete = all(name for chain in calls.values() for name, _, _ in chain[:-1])
    return calls if complete else None


def _memory_file() -> BinaryIO:
    return open(os.memfd_create("forktail-dwarf"), "w+b")


def _ask(
    elf: ElfFile,
    fd: int,
    addresses: list[int],
    *,
    is_converted: bool = False,
    keep_in: Entry | None = None,
) -> Calls | None:
    import subprocess  # Not needed when everything is cached, and slow to import.

    base = elf.load_address
    seconds = BASE_SECONDS + elf.size // _BYTES_PER_SECOND
    request = (
        symbolic_folder(),
        [str(folder) for folder in sys.path if os.path.isabs(folder)],
        b"/proc/self/fd/%d" % fd,
        is_converted,
        keep_in is not None,
        [address - base for address in addresses],
        seconds,
    )
    try:
        worker = subprocess.run(
            [sys.executable, "-I", "-S", _WORKER],
            input=marshal.dumps(request),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[fd],
            timeout=seconds,
            check=True,
        )
        answers, table = marshal.loads(worker.stdout)
    except (OSError, subprocess.SubprocessError, EOFError, ValueError):
        return None
    if keep_in is not None:
        keep_in.store(table)
    return {
        address: [("" if name in _UNNAMED else name, file, line) for name, file, line in chain]
        for address, chain in zip(addresses, answers, strict=True)
        # An answer with no file is symbolic's guess from the nearest symbol, whatever its size.
        if any(file for _, file, _ in chain)
    }
