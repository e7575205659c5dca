"""Events as numpy arrays, one for each field. The only part of the package that needs numpy."""

from __future__ import annotations

import gc
from array import array
from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forktail.ctf import _decoder
from forktail.ctf.model import Array, Boolean, Float, Integer, Number, Struct, Type
from forktail.ctf.nodes import Node
from forktail.ctf.opened import OpenedTrace
from forktail.ctf.plan import Plan
from forktail.ctf.request import Request, matches, no_such_event
from forktail.errors import InputError

_OBJECT, _INDEX = np.dtype(object), np.dtype(np.uint32)
_ROWS_AT_ONCE = 1 << 14
_UNBOUND = 0xFFFFFFFF
_TIME, _TYPE = "time_ns", "event"
# Beyond these an array is kept as lists, since a masked row would take memory that no event backs.
_MAX_DIMENSIONS, _MAX_CELLS = 8, 4096


def _form(type: Type) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The dtype and the shape of one row."""
    if isinstance(type, Boolean):
        return np.dtype(bool), ()
    if isinstance(type, Float):
        single = type.exponent_bits <= 8 and type.bits - type.exponent_bits <= 24
        return np.dtype("f4" if single else "f8"), ()
    if isinstance(type, Number):
        size = next(size for size in (1, 2, 4, 8) if type.bits <= 8 * size)
        return np.dtype(f"{'i' if isinstance(type, Integer) and type.signed else 'u'}{size}"), ()
    if isinstance(type, Array) and isinstance(type.length, int) and not type.encoding:
        dtype, shape = _form(type.element)
        cells = type.length * prod(shape)
        fits = len(shape) < _MAX_DIMENSIONS and 0 < cells <= _MAX_CELLS
        if dtype != _OBJECT and fits and not type.is_blob:
            return dtype, (type.length, *shape)
    return _OBJECT, ()


def _pick(choices: NDArray[Any], indexes: NDArray[np.uint32]) -> NDArray[Any]:
    """In pieces, because numpy first copies the indexes to 64 bits."""
    picked = np.empty(len(indexes), choices.dtype)
    for start in range(0, len(indexes), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        choices.take(indexes[rows], out=picked[rows], mode="clip")
    return picked


class _Column:
    def __init__(self, index: int, type: Type) -> None:
        self.index = index
        self.dtype, self.shape = _form(type)
        # The numbers of the event types that have it.
        self.owners: list[int] = []

    def admit(self, type: Type) -> None:
        """Widens the column so that it loses nothing of this type either."""
        dtype, shape = _form(type)
        common = np.result_type(dtype, self.dtype)
        family = {"i": "u"}
        kinds = {family.get(each.kind, each.kind) for each in (dtype, self.dtype, common)}
        exact = len(kinds) == 1 and shape == self.shape
        self.dtype, self.shape = (common, shape) if exact else (_OBJECT, ())

    def form(self) -> tuple[str, int, int]:
        size = _INDEX.itemsize if self.dtype == _OBJECT else self.dtype.itemsize
        return self.dtype.char if self.dtype.kind in "fO" else "i", size, size * prod(self.shape)

    def values(self, rows: bytearray, objects: NDArray[Any]) -> NDArray[Any]:
        if self.dtype == _OBJECT:
            return _pick(objects, np.frombuffer(rows, _INDEX))
        return np.frombuffer(rows, self.dtype).reshape(-1, *self.shape)

    def mask(self, types: NDArray[np.uint32], type_count: int) -> NDArray[np.bool_] | None:
        """Where an event's type has no such field, if anywhere."""
        lacks = np.ones(type_count, bool)
        lacks[self.owners] = False
        mask = _pick(lacks, types)
        if not mask.any():
            return None
        return np.repeat(mask, prod(self.shape)).reshape(-1, *self.shape) if self.shape else mask


def _leaves(scope: Node | None, prefix: str) -> Iterator[tuple[str, Node]]:
    for node in scope.children if scope else ():
        if isinstance(node.type, Struct):
            yield from _leaves(node, f"{prefix}{node.name}.")
        elif not node.roles:
            yield prefix + node.name, node


def _named(taken: dict[str, Node | None], scope: Node | None, prefix: str) -> None:
    for name, node in _leaves(scope, prefix):
        while name in taken:
            name += "_"
        taken[name] = node


class _Table:
    def __init__(self, request: Request) -> None:
        self.columns: dict[str, _Column] = {}
        self.bindings: dict[Plan, bytes] = {}
        # By number, through all plans.
        self.names: list[str] = []
        self.wanted: list[int] = []
        self._request = request

    def add(self, plan: Plan) -> None:
        binding = array("I", [_UNBOUND]) * plan.node_count
        binding.append(len(self.names))
        for stream in plan.streams:
            shared: dict[str, Node | None] = {_TIME: None, _TYPE: None}
            _named(shared, stream.context, "context.")
            _named(shared, stream.packet_context, "context.")
            numbers = []
            for event in stream.events:
                if matches(event.name, self._request.globs):
                    numbers.append(len(self.names))
                    fields: dict[str, Node | None] = dict.fromkeys(shared)
                    _named(fields, event.payload, "")
                    _named(fields, event.context, "context.")
                    self._bind(binding, fields, numbers[-1:])
                self.names.append(event.name)
            self._bind(binding, shared if numbers else {}, numbers)
            self.wanted += numbers
        self.bindings[plan] = binding.tobytes()

    def _bind(self, binding: array[int], fields: dict[str, Node | None], owners: list[int]) -> None:
        for name, node in fields.items():
            if node:
                column = self.columns.setdefault(name, _Column(len(self.columns), node.type))
                column.admit(node.type)
                column.owners += owners
                binding[node.index] = column.index


def read_columns(trace: OpenedTrace, request: Request) -> dict[str, NDArray[Any]]:
    table = _Table(request)
    for plan in dict.fromkeys(folder.plan for folder in trace.folders):
        table.add(plan)
    if not table.wanted and request.globs is not None:
        raise InputError(no_such_event(request.globs, trace.names))
    request.extra = lambda piece: table.bindings[piece.folder.plan]
    forms = tuple(column.form() for column in table.columns.values())
    # Millions of new lists, none of them garbage, would start collection after collection.
    collects = gc.isenabled()
    gc.disable()
    try:
        return _arrays(table, *_decoder.read_columns(trace.sources(request), forms))
    finally:
        if collects:
            gc.enable()


def _arrays(
    table: _Table, times: bytearray, numbers: bytearray, data: list[bytearray], values: list[Any]
) -> dict[str, NDArray[Any]]:
    types, objects = np.frombuffer(numbers, np.uint32), np.fromiter(values, _OBJECT, len(values))
    result: dict[str, NDArray[Any]] = {}
    if any(stream.clock for plan in table.bindings for stream in plan.streams):
        result[_TIME] = np.frombuffer(times, np.int64)
    if len({table.names[number] for number in table.wanted}) > 1:
        result[_TYPE] = _pick(np.array(table.names, _OBJECT), types)
    for name, column in table.columns.items():
        rows, data[column.index] = data[column.index], bytearray()
        if rows or not len(types):
            whole = column.values(rows, objects)
            everywhere = len(column.owners) == len(table.wanted)
            mask = None if everywhere else column.mask(types, len(table.names))
            result[name] = whole if mask is None else np.ma.MaskedArray(whole, mask)
    return result
