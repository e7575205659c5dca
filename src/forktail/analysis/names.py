"""What a frame is called. These are below `wording` because stacks are matched by them."""

from __future__ import annotations

import os
from collections.abc import Hashable

from forktail.model.frames import PYTHON, Frame, marker
from forktail.model.patterns import lazy_pattern
from forktail.model.python import short_path
from forktail.model.spellings import by_address

LOST = "[lost]"
REMAINDERS = {
    kind: marker(name)
    for kind, name in {
        "system": "[system time]",
        "lost": "[lost samples]",
        "unsampled": "[unsampled]",
        "agent": "[forktail agent]",
    }.items()
}


def function_key(frame: Frame) -> Hashable:
    """Code without a name is told apart by where its function starts."""
    if frame.function:
        return frame.function, frame.module
    return frame.offset if frame.entry is None else frame.entry, frame.module


def function_name(frame: Frame) -> str:
    if frame.kind == "syscall":
        return f"[system call {frame.function or frame.offset}]"
    return frame.function or by_address(frame) or LOST


def distinct_name(frame: Frame) -> str:
    """For where no file is shown. Every Python file has its `<module>`, and many a `main`."""
    if frame.kind == "python" and frame.file and frame.file != PYTHON:
        return f"{function_name(frame)} ({short_path(frame.file)})"
    return function_name(frame)


# What compilers add to the copies that they make of a function, and Rust's hash of its crate.
_COPY = lazy_pattern(
    r"( \[clone [^\]]*\]|\.(isra|constprop|part|cold|lto_priv|llvm|localalias|__uniq)(\.\d+)*"
    r"|::h[0-9a-f]{16})+$"
)
# Where a lambda is, or a function that has no other mark. Any edit above it moves it.
_POSITION = lazy_pattern(r" \{(at \d+:\d+|\d+ in [^{}]*)\}| at \d+:\d+(?=\})")
_VERSION = lazy_pattern(r"(-[\d.]+)?\.so[\d.]*$")
NAMELESS = "[unnamed code"


def stable_name(frame: Frame) -> str:
    """Code without a name has only addresses, which mean nothing in another build."""
    if frame.kind in ("syscall", "python"):
        return distinct_name(frame)
    if frame.function and (frame.file or "").endswith(".go"):
        return frame.function
    if frame.function:
        return _POSITION.sub("", _COPY.sub("", frame.function))
    module = _VERSION.sub(".so", os.path.basename(frame.module or ""))
    return f"{NAMELESS} in {module}]" if module.endswith((".so", "]")) else f"{NAMELESS}]"
