"""The `name = value;` entries between braces, and the number types that they describe."""

from __future__ import annotations

from collections.abc import Callable

from forktail.ctf.model import Float, Integer, MetadataError, Struct, Type

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_BIG_ENDIAN = {"be": True, "network": True, "le": False, "native": None}
_BASES = {
    name: base
    for base, names in (
        (2, "2 binary bin b"),
        (8, "8 octal oct o"),
        (16, "16 hexadecimal hex x p"),
    )
    for name in names.split()
}


class Attributes:
    """Unknown entries are kept and never looked at: tracers add their own."""

    def __init__(self, kind: str, line: Callable[[], int]) -> None:
        self.kind = kind
        self.values: dict[str, int | str] = {}
        self.types: dict[str, Type] = {}
        self.line = line

    def error(self, cause: str, kind: type[MetadataError] = MetadataError) -> MetadataError:
        return kind(f"{self.kind}: {cause}", self.line())

    def integer(self, name: str, default: int | None = None) -> int:
        value = self.values.get(name, default)
        if not isinstance(value, int):
            raise self.error(f"'{name}' is {'missing' if value is None else 'not a number'}")
        return value

    def text(self, name: str) -> str:
        if name not in self.values:
            raise self.error(f"'{name}' is missing")
        return str(self.values[name])

    def struct(self, name: str) -> Struct | None:
        type = self.types.get(name)
        if type is not None and not isinstance(type, Struct):
            raise self.error(f"'{name}' is not a struct")
        return type

    def big_endian(self) -> bool | None:
        order = str(self.values.get("byte_order", "native"))
        if order not in _BIG_ENDIAN:
            raise self.error(f"{order!r} is not a byte order")
        return _BIG_ENDIAN[order]

    def alignment(self, bits: int) -> int:
        alignment = self.integer("align", 1 if bits % 8 else 8)
        if not is_alignment(alignment):
            raise self.error(f"the alignment {alignment} is not a power of two")
        return alignment


def is_alignment(bits: int) -> bool:
    return bits > 0 and bits.bit_count() == 1


def integer_type(attributes: Attributes) -> Integer:
    bits = attributes.integer("size")
    if not 1 <= bits <= 64:
        raise attributes.error(f"the size is {bits} bits, and only 1 to 64 are supported")
    signed = str(attributes.values.get("signed", "false")).lower()
    if signed not in _BOOLEANS:
        raise attributes.error("'signed' is neither true nor false")
    integer = Integer(bits, attributes.alignment(bits), attributes.big_endian())
    integer.signed = _BOOLEANS[signed]
    integer.is_text = str(attributes.values.get("encoding", "none")).lower() != "none"
    integer.base = _BASES.get(str(attributes.values.get("base")).lower(), 10)
    if "map" in attributes.values:
        integer.clock = attributes.text("map").removeprefix("clock.").removesuffix(".value")
    return integer


def float_type(attributes: Attributes) -> Float:
    exponent, mantissa = attributes.integer("exp_dig"), attributes.integer("mant_dig")
    if not (2 <= exponent <= 11 and 1 <= mantissa <= 53):
        raise attributes.error("only numbers that a 64-bit double can hold are supported")
    bits = exponent + mantissa
    number = Float(bits, attributes.alignment(bits), attributes.big_endian())
    number.exponent_bits = exponent
    return number
