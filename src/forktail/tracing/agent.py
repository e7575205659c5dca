"""Speaks to the agent as forktail.h does. No value that a program gives makes it raise."""

from __future__ import annotations

import ctypes
import re
from array import array
from collections.abc import Callable, Mapping
from ctypes import POINTER, PYFUNCTYPE, c_char_p, c_double, c_int64, c_uint64, c_void_p
from typing import Any

_ASK = 0x46540001
_MAX_FIELDS = 32
_OFF = b"\0"
_WORDS: dict[str, list[Any]] = {
    "u8": [c_uint64],
    "i64": [c_int64],
    "u64": [c_uint64],
    "f64": [c_double],
}
_RUN = [c_char_p, c_uint64]


class _Layout(ctypes.Structure):
    _fields_ = (
        ("unrecorded", c_void_p),
        ("on", POINTER(ctypes.c_ubyte)),
        ("handle", c_void_p),
        ("emit", PYFUNCTYPE(c_uint64, c_void_p, c_void_p)),
        ("end", PYFUNCTYPE(None, c_void_p, c_uint64)),
    )


class _Question(ctypes.Structure):
    _fields_ = (("site", POINTER(_Layout)), ("description", c_char_p), ("constants", c_void_p))


_confstr = ctypes.PyDLL(None).confstr
_confstr.argtypes = (ctypes.c_int, c_void_p, ctypes.c_size_t)


def _ask(description: str) -> _Layout | None:
    layout = _Layout()
    question = _Question(ctypes.pointer(layout), description.encode(errors="replace"))
    _confstr(_ASK, ctypes.byref(question), 0)
    return layout if layout.on else None


def _text(value: object) -> bytes:
    try:
        text = str(value)
    except Exception:
        text = f"<{type(value).__name__} with no str>"
    try:
        return text.encode(errors="surrogateescape").replace(b"\0", b"\\x00")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace").replace(b"\0", b"\\x00")


def _encode(value: object) -> tuple[str, tuple[object, ...]]:
    """Its type in a description, and its words."""
    if isinstance(value, int) and -(1 << 63) <= value < 1 << 64:
        return "u8" if isinstance(value, bool) else "i64" if value < 1 << 63 else "u64", (value,)
    if isinstance(value, float):
        return "f64", (value,)
    if isinstance(value, bytes | bytearray):
        return "[x8", (bytes(value), len(value))
    if isinstance(value, list | tuple):
        is_real = any(isinstance(item, float) for item in value)
        try:
            items = array("d" if is_real else "q", value).tobytes()
            return "[f64" if is_real else "[i64", (items, len(value))
        except (TypeError, OverflowError):
            pass
    text = _text(value)
    return "str", (text, len(text))


class _Shape:
    """An event with one list of fields."""

    def __init__(self, head: str, names: tuple[str, ...], types: tuple[str, ...]) -> None:
        plain = (re.sub("[; \0]", "_", name) for name in names)
        fields = (f"{t} {n};" for n, t in zip(plain, types, strict=True))
        layout = _ask(head + "".join(fields))
        self.handle = layout.handle if layout else None
        self.emit: Callable[..., int] = layout.emit if layout else lambda *_: 0
        self.end: Callable[..., None] = layout.end if layout else lambda *_: None
        words = [word for each in types for word in _WORDS.get(each, _RUN)]
        members = [(f"word{index}", word) for index, word in enumerate(words)]
        self.words = type("Words", (ctypes.Structure,), {"_fields_": members})


class Site:
    """An event's name. All its shapes are on or off together, since rules go by name and level."""

    def __init__(self, kind: str, level: str, name: str) -> None:
        name = re.sub("[|\0]", "_", str(name)) or "_"
        self._head = f"FORKTAIL1|{kind}|{level}|{name}|"
        layout = _ask(self._head)
        self.switch: Any = layout.on if layout else _OFF
        self._shapes: dict[tuple[tuple[str, ...], tuple[str, ...]], _Shape] = {}

    def fire(self, fields: Mapping[str, object]) -> tuple[_Shape, int]:
        types: tuple[str, ...] = ()
        words: tuple[object, ...] = ()
        names = tuple(fields)[:_MAX_FIELDS]
        for name in names:
            its_type, its_words = _encode(fields[name])
            types += (its_type,)
            words += its_words
        shape = self._shapes.get((names, types))
        if shape is None:
            shape = self._shapes[names, types] = _Shape(self._head, names, types)
        return shape, shape.emit(shape.handle, ctypes.byref(shape.words(*words)))

    def begin(self, fields: Mapping[str, object]) -> Callable[[], None]:
        shape, began = self.fire(fields)
        return lambda: shape.end(shape.handle, began)
