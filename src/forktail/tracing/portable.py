"""What `_emitter` does, through ctypes, for an interpreter that cannot load that."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from ctypes import PYFUNCTYPE, Structure, byref, c_char_p, c_double, c_uint64, c_void_p
from functools import cache, partial
from typing import Any

from forktail.tracing.values import INTEGERS, REAL, TEXT

_MAX_FIELDS = 32

_Shapes = Mapping[tuple[str | int, ...], bytes]
_Encode = Callable[[object], tuple[int, Any]]


class _Calls:
    """The agent's functions for one shape, and the structure that holds its words."""

    def __init__(self, site: bytes, types: tuple[int, ...]) -> None:
        _, is_answered, self.handle, emit, end = struct.unpack("5P", site)
        self.emit: Callable[..., int] = lambda *_: 0
        self.end: Callable[..., None] = lambda *_: None
        if is_answered:
            self.emit = PYFUNCTYPE(c_uint64, c_void_p, c_void_p)(emit)
            self.end = PYFUNCTYPE(None, c_void_p, c_uint64)(end)
        words: list[Any] = []
        for each in types:
            number = c_double if each == REAL else c_uint64
            words += [c_char_p, c_uint64] if each >= TEXT else [number]
        members = [(f"word{index}", word) for index, word in enumerate(words)]
        self.words = type("Words", (Structure,), {"_fields_": members})


_calls = cache(_Calls)


def fire(shapes: _Shapes, encode: _Encode, fields: dict[str, object], /) -> tuple[_Calls, int]:
    key: tuple[Any, ...] = ()
    words: tuple[object, ...] = ()
    for name, value in tuple(fields.items())[:_MAX_FIELDS]:
        its_type, given = encode(value)
        key += (name, its_type)
        words += (given,)
        if its_type >= TEXT:
            words += (len(given) // 8 if its_type >= INTEGERS else len(given),)
    calls = _calls(shapes[key], key[1::2])
    return calls, calls.emit(calls.handle, byref(calls.words(*words)))


def begin(shapes: _Shapes, encode: _Encode, fields: dict[str, object], /) -> Callable[[], None]:
    calls, began = fire(shapes, encode, fields)
    return partial(calls.end, calls.handle, began)
