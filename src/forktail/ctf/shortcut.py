"""Finds the usual form of a stream's event header, which the decoder can read in two loads.

Nearly every tracer writes an id and then a timestamp. LTTng puts the timestamp in a variant, whose
other option is for large ids and long pauses.
"""

from __future__ import annotations

from forktail.ctf import _decoder
from forktail.ctf.model import Integer, Optional, Role, Scope, Struct, Variant
from forktail.ctf.nodes import Node

_NONE = (0, 0, 0, 0, False)
_MOST_PADDING = 64


def shortcut(header: Node | None, later: list[Node], big_endian: bool) -> _decoder.Shortcut:
    """`later` holds the scopes that follow the header in any event."""
    if not header or len(header.children) != 2 or any(map(_reads_header, later)):
        return _NONE
    id, time = header.children
    if not isinstance(id.type, Integer):
        return _NONE
    highest = (1 << id.type.bits) - 1
    if isinstance(time.type, Variant) and not isinstance(time.type, Optional):
        if time.sources != [id] or not time.segments or time.segments[0][0]:
            return _NONE
        _, highest, options = time.segments[0]
        time = time.children[options[0]]
    alignment = time.type.alignment
    if isinstance(time.type, Struct) and len(time.children) == 1:
        time = time.children[0]
    if not isinstance(time.type, Integer) or (id.roles, time.roles) != (Role.EVENT_ID, Role.CLOCK):
        return _NONE
    both = id.type, time.type
    orders = {big_endian if each.big_endian is None else each.big_endian for each in both}
    if len(orders) > 1 or any(each.signed or each.variable or each.reversed for each in both):
        return _NONE
    # The padding is the same for every event only if the header is aligned as strictly.
    if alignment > min(header.type.alignment, _MOST_PADDING):
        return _NONE
    time_at = id.type.bits + -id.type.bits % alignment
    return id.type.bits, highest, time_at, time.type.bits, orders.pop()


def _reads_header(node: Node) -> bool:
    own = any(source.scope == Scope.EVENT_HEADER for source in node.sources)
    return own or any(map(_reads_header, node.children))
