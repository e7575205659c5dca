"""Frames and stacks."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Frame:
    """One call. `offset` is the address of the call in `module`, as addr2line takes it."""

    function: str | None
    file: str | None
    line: int | None
    module: str | None
    offset: int | None
    inlined: bool = False
    symbol: str | None = None
    """The linker's (mangled) name, where it differs from `function`."""


Stack = tuple[Frame, ...]
"""Innermost frame first."""
