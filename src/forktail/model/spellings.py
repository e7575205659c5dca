"""The ways to write a function's name: those that reports show, and those that users type."""

from __future__ import annotations

import os

from forktail.model.frames import Frame
from forktail.model.patterns import lazy_pattern

_ANONYMOUS = "(anonymous namespace)::"
_OPERATOR = lazy_pattern(
    r"\boperator(\(\)|<=>|->\*?|<<=?|>>=?|\+\+|--|&&|\|\||[-+*/%^&|~!=<>,]=?)(?: (?=<))?"
)
_PUT_ASIDE = lazy_pattern(r"\boperator_((?:[2-7][0-9a-f])+)_\b")
_ARGUMENTS = lazy_pattern(r"(?<=[\w\]])(<[^<>]*>|\([^()]*\))( const)?( &&?)?")
_PARAMETERS = lazy_pattern(r"(?<=[^\s:])(?<!operator)\((?:[^()]|\([^()]*\))*\)[ a-z&]*$")
_RUST_TYPE = lazy_pattern(r"^<&?(?:mut )?([\w:]+)(?: as [^<>]*)?>")
"""So that `alloc::*` fits `<alloc::vec::Vec<T> as Drop>::drop`."""
_DEEPEST_BRACKETS = 16


def shortened(function: str) -> str:
    """Without parameters and template arguments."""
    # An operator's signs and Rust's arrows are put aside, since they look like brackets.
    name = function.replace(_ANONYMOUS, "")
    name = _OPERATOR.sub(lambda it: f"operator_{it[1].encode().hex()}_", name)
    name = name.replace(" -> ", " \0 ")
    for _ in range(_DEEPEST_BRACKETS):
        name, count = _ARGUMENTS.subn("", name)
        if not count:
            break
    name = name.replace(" \0 ", " -> ")
    return _PUT_ASIDE.sub(lambda it: f"operator{bytes.fromhex(it[1]).decode()}", name)


def by_address(frame: Frame) -> str | None:
    """For code without a name: its module, and the start of its function."""
    start = frame.offset if frame.entry is None else frame.entry
    return None if start is None else f"{os.path.basename(frame.module or '')}+{start:#x}"


def spellings(frame: Frame) -> set[str]:
    if not (function := frame.function):
        return set(filter(None, [by_address(frame)]))
    brief = shortened(function)
    bare = (_PARAMETERS.sub("", it) for it in (function, function.replace(_ANONYMOUS, ""), brief))
    return {function, frame.symbol or function, brief, _RUST_TYPE.sub(r"\1", brief), *bare}
