"""Names the roots of one scan, and tells which of them are parts of one variable."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from forktail.model.frames import Frame, Stack
from forktail.model.holders import Root
from forktail.model.spellings import shortened
from forktail.model.variables import Variable
from forktail.recording.heap.holdings import RecordedRoot
from forktail.recording.stacks.names import Names

_NAMELESS = {
    "global": Root("global", "[unknown variable]"),
    "tls": Root("tls", "[libc's data for threads]"),
    "stack": Root("stack", "[unknown frame]"),
    "mapping": Root("mapping", "[other memory]"),
    "kernel": Root("mapping", "[the kernel or a register]"),
    "inherited": Root("inherited", "[older memory]"),
}
_ABI_TAG = re.compile(r"\[abi:\w+\]")
_RUST_TLS = re.compile(
    r"(::\{[^:]*\})*::(__RUST_STD_INTERNAL_VAL|(?<=\}::)VAL|__getit::(__KEY|VAL))$"
)
_STANDARD = re.compile(r"(\S+ )?<?(std|core|alloc|__gnu_cxx)::")


def _own(frames: Stack) -> Frame:
    """A thread's closure is inlined into the standard library's code that starts it."""
    own = (it for it in reversed(frames) if not _STANDARD.match(_function(it)))
    return next(own, frames[-1])


def _function(frame: Frame) -> str:
    if frame.function:
        return shortened(frame.function)
    return f"{(frame.module or '').rpartition('/')[2]}+{frame.offset or 0:#x}"


class Roots:
    """`mapped_at` gives the stack of a site."""

    def __init__(
        self, recorded: list[RecordedRoot], names: Names, mapped_at: Callable[[int], Stack]
    ) -> None:
        self._recorded = recorded
        self._names = names
        self._mapped_at = mapped_at
        self.named = cache(self._named)

    def _variable(self, location: int) -> Variable | None:
        found = self._names.variable(location)
        return found and found.whole

    def _named(self, number: int) -> Root:
        it = self._recorded[number]
        if it.kind in ("global", "tls") and (first := self._variable(it.first)):
            last = self._variable(it.last) or first
            end = last.label if last.name else f"{last.offset:#x}"
            name = _ABI_TAG.sub("", first.label if last == first else f"{first.label}..{end}")
            name = _RUST_TLS.sub("", name)
            return Root("tls" if it.kind == "tls" else "global", name, first.module, first.offset)
        if it.kind == "stack" and it.first and (frames := self._names.frames(it.first)):
            return Root("stack", _function(_own(frames)), frames[-1].module)
        if it.kind == "mapping" and it.first and (frames := self._mapped_at(it.first)):
            return Root("mapping", f"mapped by {_function(frames[0])}", frames[0].module)
        return _NAMELESS.get(it.kind, _NAMELESS["mapping"])

    def are_one(self, low: int, high: int) -> bool:
        """Whether these two, and so all that lie between them, are the same root."""
        first, last = self._recorded[low], self._recorded[high]
        if low == high or first[:2] != last[:2] or first.kind not in ("global", "tls"):
            return low == high
        variable = self._variable(first.first)
        return variable is not None and variable == self._variable(last.last)
