"""Turns a kernel tracepoint's `format` file into the collector's --probe argument."""

from __future__ import annotations

import re

from forktail.probes.strings import ADDRESS, TEXT

_MAX_FIELDS = 32
_FIELD = re.compile(
    r"field:(.*?) *(\w+)(?:\[(.*?)\])?;\s*offset:(\d+);\s*size:(\d+);\s*signed:(\d)"
)
_SIZES = (1, 2, 4, 8)


def _type_of(declared: str, length: str, size: int, signed: bool) -> str:
    is_dynamic = declared.startswith(("__data_loc", "__rel_loc"))
    if (is_dynamic or length) and re.search(r"(?<!signed )\bchar\b(?! *\*)", declared):
        return "str"
    letter = "x" if "*" in declared else "i" if signed else "u"
    if is_dynamic:  # the file does not give the size of an item
        return "[x8"
    if length:
        item = size // int(length) if length.isdigit() and int(length) else 0
        return f"[{letter}{8 * item}" if item in _SIZES else "[x8"
    return f"{letter}{8 * size}" if size in _SIZES else "[x8"


def probe_argument(name: str, text: str, lacks_fields: bool = False) -> str:
    places: list[str] = []
    fields: list[str] = []
    for declared, field, length, offset, size, signed in _FIELD.findall(text):
        if field.startswith(("common_", "__probe_", ADDRESS)):
            continue
        if len(fields) == _MAX_FIELDS:
            lacks_fields = True
            break
        if field.startswith(TEXT):
            places.append(f"t {offset} {size};")
            fields.append(f"str {field.removeprefix(TEXT)};")
            continue
        kind = {"__data_loc": "d", "__rel_loc": "r"}.get(declared.split()[0], "v")
        places.append(f"{kind} {offset} {size};")
        fields.append(f"{_type_of(declared, length, int(size), signed == '1')} {field};")
    id = re.findall(r"^ID: (\d+)", text, re.M)[0] + "-" * lacks_fields
    return f"--probe={id}|{''.join(places)}|FORKTAIL1|event|info|{name}|{''.join(fields)}"
