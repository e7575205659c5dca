"""The numbers that the DWARF standard and GNU's extensions assign."""

from __future__ import annotations

from typing import Final


class Tag:
    ARRAY: Final = 0x01
    CLASS: Final = 0x02
    ENUMERATION: Final = 0x04
    PARAMETER: Final = 0x05
    BLOCK: Final = 0x0B
    POINTER: Final = 0x0F
    REFERENCE: Final = 0x10
    STRUCTURE: Final = 0x13
    FUNCTION_TYPE: Final = 0x15
    TYPEDEF: Final = 0x16
    UNION: Final = 0x17
    ELLIPSIS: Final = 0x18
    INLINED: Final = 0x1D
    MODULE: Final = 0x1E
    MEMBER_POINTER: Final = 0x1F
    SUBRANGE: Final = 0x21
    BASE_TYPE: Final = 0x24
    CATCH: Final = 0x25
    CONST: Final = 0x26
    FUNCTION: Final = 0x2E
    TEMPLATE_TYPE: Final = 0x2F
    TEMPLATE_VALUE: Final = 0x30
    TRY: Final = 0x32
    VOLATILE: Final = 0x35
    RESTRICT: Final = 0x37
    NAMESPACE: Final = 0x39
    RVALUE_REFERENCE: Final = 0x42
    TEMPLATE_PACK: Final = 0x4107
    PARAMETER_PACK: Final = 0x4108


class Attribute:
    SIBLING: Final = 0x01
    NAME: Final = 0x03
    BYTE_SIZE: Final = 0x0B
    LINE_TABLE: Final = 0x10
    LOW_PC: Final = 0x11
    HIGH_PC: Final = 0x12
    LANGUAGE: Final = 0x13
    FOLDER: Final = 0x1B
    VALUE: Final = 0x1C
    CONTAINING_TYPE: Final = 0x1D
    PROTOTYPED: Final = 0x27
    UPPER_BOUND: Final = 0x2F
    ABSTRACT_ORIGIN: Final = 0x31
    ARTIFICIAL: Final = 0x34
    COUNT: Final = 0x37
    COLUMN: Final = 0x39
    LINE: Final = 0x3B
    EXTERNAL: Final = 0x3F
    SPECIFICATION: Final = 0x47
    TYPE: Final = 0x49
    RANGES: Final = 0x55
    CALL_FILE: Final = 0x58
    CALL_LINE: Final = 0x59
    TYPE_UNIT: Final = 0x69
    LINKAGE_NAME: Final = 0x6E
    STRING_OFFSETS_BASE: Final = 0x72
    ADDRESS_BASE: Final = 0x73
    RANGE_LISTS_BASE: Final = 0x74
    SPLIT_NAME: Final = 0x76
    LVALUE_THIS: Final = 0x77
    RVALUE_THIS: Final = 0x78
    GNU_SPLIT_ID: Final = 0x2131
    GNU_RANGES_BASE: Final = 0x2132


EARLIER_ATTRIBUTES: Final = {
    0x2007: Attribute.LINKAGE_NAME,
    0x2130: Attribute.SPLIT_NAME,
    0x2133: Attribute.ADDRESS_BASE,
}
"""Extensions that the standard took over under other numbers."""


class Form:
    ADDRESS: Final = 0x01
    STRING: Final = 0x08
    STRING_OFFSET: Final = 0x0E
    SECTION_REFERENCE: Final = 0x10
    INDIRECT: Final = 0x16
    LINE_STRING_OFFSET: Final = 0x1F
    TYPE_UNIT: Final = 0x20
    IMPLICIT: Final = 0x21
    RANGE_LIST_INDEX: Final = 0x23

    ADDRESS_INDEXES: Final = frozenset({0x1B, 0x29, 0x2A, 0x2B, 0x2C, 0x1F01})
    STRING_INDEXES: Final = frozenset({0x1A, 0x25, 0x26, 0x27, 0x28, 0x1F02})
    UNIT_REFERENCES: Final = frozenset({0x11, 0x12, 0x13, 0x14, 0x15})
    SHARED_REFERENCES: Final = frozenset({0x1C, 0x24, 0x1F20})
    SHARED_STRINGS: Final = frozenset({0x1D, 0x1F21})

    BY_SIZE: Final = {
        0: (0x19, IMPLICIT),
        1: (0x0B, 0x0C, 0x11, 0x25, 0x29),
        2: (0x05, 0x12, 0x26, 0x2A),
        3: (0x27, 0x2B),
        4: (0x06, 0x13, 0x1C, 0x28, 0x2C),
        8: (0x07, 0x14, 0x20, 0x24),
        16: (0x1E,),
    }
    OFFSETS: Final = (STRING_OFFSET, 0x17, 0x1D, LINE_STRING_OFFSET, 0x1F20, 0x1F21)
    NUMBERS: Final = frozenset({0x0D, 0x0F, 0x15, 0x1A, 0x1B, 0x22, 0x23, 0x1F01, 0x1F02})
    """In LEB128."""
    BLOCKS: Final = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}
    """By the size of the length that comes first, which is 0 for LEB128."""


C_PLUS_PLUS: Final = frozenset({0x04, 0x11, 0x19, 0x1A, 0x21, 0x2A, 0x2B, 0x3A})
RUST: Final = 0x1C
