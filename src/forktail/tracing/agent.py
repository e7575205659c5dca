"""Speaks to the agent as forktail.h does."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from ctypes import POINTER, c_char_p, c_void_p
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from forktail.tracing.values import TYPES, encode

_ASK = 0x46540001
_OFF = b"\0"


class _Layout(ctypes.Structure):
    _fields_ = (
        ("unrecorded", c_void_p),
        ("on", POINTER(ctypes.c_ubyte)),
        ("handle", c_void_p),
        ("emit", c_void_p),
        ("end", c_void_p),
    )


class _Question(ctypes.Structure):
    _fields_ = (("site", POINTER(_Layout)), ("description", c_char_p), ("constants", c_void_p))


def _find_emitter() -> ModuleType:
    # A free-threaded build may load an abi3 extension, though its objects are laid out otherwise.
    if "t" not in sys.abiflags:
        with suppress(ImportError):
            return import_module("forktail.tracing._emitter")
    return import_module("forktail.tracing.portable")


_emitter = _find_emitter()
_confstr = ctypes.PyDLL(None).confstr
_confstr.argtypes = (ctypes.c_int, c_void_p, ctypes.c_size_t)


def _ask(description: str) -> _Layout:
    layout = _Layout()
    question = _Question(ctypes.pointer(layout), description.encode(errors="replace"))
    _confstr(_ASK, ctypes.byref(question), 0)
    return layout


class _Shapes(dict[tuple[Any, ...], bytes]):
    """The agent's answer for each list of fields, which has their names and types in turn."""

    def __init__(self, head: str) -> None:
        self._head = head

    def __missing__(self, key: tuple[Any, ...]) -> bytes:
        names = (re.sub("[; \0]", "_", name) for name in key[::2])
        fields = (f"{TYPES[t]} {n};" for n, t in zip(names, key[1::2], strict=True))
        return self.setdefault(key, bytes(_ask(self._head + "".join(fields))))


class Site:
    """An event's name. All its shapes are on or off together, since rules go by name and level."""

    __slots__ = ("begin", "fire", "switch")

    def __init__(self, kind: str, level: str, name: str) -> None:
        name = re.sub("[|\0]", "_", str(name)) or "_"
        head = f"FORKTAIL1|{kind}|{level}|{name}|"
        shapes = _Shapes(head)
        self.switch: Any = _ask(head).on or _OFF
        self.fire: Callable[[dict[str, object]], object] = partial(_emitter.fire, shapes, encode)
        self.begin: Callable[[dict[str, object]], Callable[[], None]]
        self.begin = partial(_emitter.begin, shapes, encode)
