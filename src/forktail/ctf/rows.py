"""Flattens trees of nodes into the rows that the C decoder loads, as plan.h lays them out."""

from __future__ import annotations

from forktail.ctf import _decoder
from forktail.ctf.model import (
    MAX_INTEGER,
    Array,
    BitMap,
    Boolean,
    Enum,
    Float,
    Integer,
    Number,
    Optional,
    String,
    Struct,
    Type,
    Variant,
)
from forktail.ctf.nodes import Node

_INTEGER, _ENUM, _BIT_MAP, _BOOLEAN, _FLOAT, _STRING, _TEXT, _BLOB = range(8)
_ARRAY, _NUMBERS, _STRUCT, _VARIANT, _OPTIONAL, _SKIP = range(8, 14)
_SIGNED, _BIG_ENDIAN, _REVERSED, _VARIABLE, _FIXED = 1, 2, 4, 8, 16

_KINDS = {
    Integer: _INTEGER,
    Enum: _ENUM,
    BitMap: _BIT_MAP,
    Boolean: _BOOLEAN,
    Float: _FLOAT,
    String: _STRING,
    Array: _ARRAY,
    Struct: _STRUCT,
    Variant: _VARIANT,
    Optional: _OPTIONAL,
}
_LARGEST_FIXED = 1 << 40


class Rows:
    def __init__(self, big_endian: bool) -> None:
        self.rows: list[_decoder.NodeRow] = []
        self.big_endian = big_endian
        # By index: the exact size of a field that can be skipped unread, and 0 for any other.
        self._fixed: list[int] = []

    def add(self, node: Node | None) -> int:
        """Adds the node after its children, and returns its index."""
        if node is None:
            return -1
        type, children = node.type, node.children
        for child in children:
            self.add(child)
        kind = _KINDS[type.__class__]
        flags = bits = detail = length = fixed = 0
        branches: list[_decoder.Branch] = []
        steps: list[int] = []
        if isinstance(type, Number):
            flags, bits, detail = self._number(type)
            branches = _labels(node) if kind in (_ENUM, _BIT_MAP) else []
            fixed = 0 if flags & _VARIABLE else bits
        elif isinstance(type, Struct):
            branches = [(child.index, child.name, 0, 0) for child in children]
            steps, fixed = self._steps(node)
        elif isinstance(type, Variant):
            offset = _offset(node.sources[0].type)
            flags = _SIGNED if offset else 0
            branches = [
                (children[options[0]].index, "", low + offset, high + offset)
                for low, high, options in node.segments
            ]
        elif isinstance(type, Array):
            kind, branches = _array_kind(type), [(children[0].index, "", 0, 0)]
            length = type.length if isinstance(type.length, int) else 0
            if length and (each := self._fixed[children[0].index]):
                fixed = (each + -each % type.element.alignment) * (length - 1) + each
        if isinstance(type, String | Array) and type.encoding:
            detail, flags = type.encoding.unit, _BIG_ENDIAN * type.encoding.big_endian
        if node.register or node.roles or fixed > _LARGEST_FIXED:
            fixed = 0
        load = _register(node.sources[0]) if node.sources else 0
        head = kind, flags | _FIXED * bool(fixed), node.roles, bits, detail, _register(node), load
        sizes = type.alignment, fixed or min(type.min_bits, MAX_INTEGER), length
        node.index = self._append((*head, *sizes, tuple(branches), tuple(steps)), fixed)
        return node.index

    def _append(self, row: _decoder.NodeRow, fixed: int) -> int:
        self.rows.append(row)
        self._fixed.append(fixed)
        return len(self.rows) - 1

    def _number(self, type: Number) -> tuple[int, int, int]:
        big_endian = self.big_endian if type.big_endian is None else type.big_endian
        flags = _BIG_ENDIAN * big_endian | _REVERSED * type.reversed
        if isinstance(type, Integer):
            return flags | _SIGNED * type.signed | _VARIABLE * type.variable, type.bits, type.base
        return flags, type.bits, type.exponent_bits if isinstance(type, Float) else 16

    def _steps(self, struct: Node) -> tuple[list[int], int]:
        """Joins neighbours of fixed size into one skip, as far as the padding between is known.

        Also returns the struct's size, if one skip is all of it.
        """
        steps: list[int] = []
        alignment, bits = struct.type.alignment, 0

        def end_skip() -> None:
            if bits:
                row = _SKIP, 0, 0, 0, 0, 0, 0, alignment, bits, 0, (), ()
                steps.append(self._append(row, bits))

        for child in struct.children:
            size, own = self._fixed[child.index], child.type.alignment
            if size and own <= alignment and bits < _LARGEST_FIXED and own < _LARGEST_FIXED:
                bits += -bits % own + size
                continue
            end_skip()
            alignment, bits = (own, size) if size else (0, 0)
            if not size:
                steps.append(child.index)
        whole = 0 if steps else bits
        end_skip()
        return steps, whole


def _register(node: Node) -> int:
    return node.register.final().number if node.register else 0


def _offset(type: Type) -> int:
    return 1 << 63 if isinstance(type, Integer) and type.signed else 0


def _labels(node: Node) -> list[_decoder.Branch]:
    type, offset = node.type, _offset(node.type)
    if isinstance(type, BitMap):
        return [(0, name, mask, 0) for name, mask in type.flags.items()]
    assert isinstance(type, Enum)
    return [
        (0, label, low + offset, high + offset)
        for low, high, matches in node.segments
        for label in dict.fromkeys(type.ranges[match][0] for match in matches)
    ]


def _array_kind(array: Array) -> int:
    element = array.element
    if array.encoding or array.is_blob:
        return _TEXT if array.encoding else _BLOB
    if type(element) is not Integer or element.variable or element.reversed:
        return _ARRAY
    gapless = element.bits in (8, 16, 32, 64) and 8 <= element.alignment <= element.bits
    return _NUMBERS if gapless else _ARRAY
