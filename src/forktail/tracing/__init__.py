"""Tracepoints in Python programs. Outside a recording, each costs one call that does nothing."""

from __future__ import annotations

import os
from time import monotonic

TYPE_CHECKING = False  # a program that is not recorded should not wait for the typing module
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal, TypeVar

    from forktail.tracing.agent import Site

    Level = Literal["debug", "info", "warning", "error"]
    Function = TypeVar("Function", bound=Callable[..., Any])

_ASK, _ASK_EVERY_SECONDS = 0x46540000, 0.1

_sites: dict[tuple[str, str, str], Site] = {}
_events: dict[str, Site] = {}  # those of `event` again, which are found sooner by name alone
_next_question = 0.0


def _is_recorded() -> bool:
    """libc refuses the question, and an agent answers it. One may be attached at any time."""
    global _next_question
    try:
        os.confstr(_ASK)
    except (OSError, AttributeError):
        _next_question = monotonic() + _ASK_EVERY_SECONDS
        return False
    return True


def site_if_on(kind: str, level: str, name: str) -> Site | None:
    global _next_question
    site = _sites.get((kind, level, name))
    if site is None:
        if monotonic() < _next_question or not _is_recorded():
            return None
        try:
            from forktail.tracing.agent import Site
        except (ImportError, OSError):  # a Python without ctypes
            _next_question = float("inf")
            return None
        site = _sites[kind, level, name] = Site(kind, level, name)
        if (kind, level) == ("event", "info"):
            _events[name] = site
    return site if site.switch[0] else None


def event(name: str, /, **fields: object) -> None:
    """Records an event, such as `event("app:request", status=200)`.

    A field may be a bool, an int, a float, a str, bytes, or a list of ints or of floats. Anything
    else is recorded as its `str`.
    """
    if _events and (site := _events.get(name)):
        if site.switch[0]:
            site.fire(fields)
    elif (_sites or monotonic() >= _next_question) and (site := site_if_on("event", "info", name)):
        site.fire(fields)


def log(level: Level, name: str, /, **fields: object) -> None:
    """An event with a level, for --trace-level."""
    if level not in ("debug", "info", "warning", "error"):
        raise ValueError(f"{level!r} is not one of debug, info, warning and error")
    if (_sites or monotonic() >= _next_question) and (site := site_if_on("event", level, name)):
        site.fire(fields)


def counter(name: str, value: float, /) -> None:
    """Records the present value of a quantity."""
    if (_sites or monotonic() >= _next_question) and (site := site_if_on("counter", "info", name)):
        site.fire({"value": value})


class span:
    """Records the beginning and the end of a `with` block, or of each call of a function."""

    __slots__ = ("_ends", "_fields", "_name")

    def __init__(self, name: str, /, **fields: object) -> None:
        self._name = name
        self._fields = fields
        self._ends: list[Callable[[], None] | None] = []

    def __enter__(self) -> span:
        site = site_if_on("span", "info", self._name)
        self._ends.append(site.begin(self._fields) if site else None)
        return self

    def __exit__(self, *_: object) -> None:
        if self._ends and (end := self._ends.pop()):
            end()

    def __call__(self, function: Function) -> Function:
        if not _is_recorded():
            return function
        from forktail.tracing.decorator import wrap

        return wrap(function, lambda: span(self._name, **self._fields))
