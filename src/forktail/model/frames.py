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
    entry: int | None = None
    """Where the function starts, if it has no name but has unwind tables."""


Stack = tuple[Frame, ...]
"""Innermost frame first."""

_STARTERS = frozenset(
    {"_start", "__libc_start_main", "__libc_start_call_main", "start_thread", "clone", "clone3"}
)


def down_to_entry(stack: Stack) -> Stack:
    """Without the frames by which libc reaches main or a thread's function."""
    end = len(stack)
    for index in range(max(end - 6, 0), end):
        if stack[index].function == "main":
            return stack[: index + 1]
    while end > 1:
        frame = stack[end - 1]
        in_libc = frame.function is None and "/libc.so" in (frame.module or "")
        outermost_and_nameless = frame.function is None and end == len(stack)
        if not (in_libc or outermost_and_nameless or frame.function in _STARTERS):
            break
        end -= 1
    return stack[:end]
