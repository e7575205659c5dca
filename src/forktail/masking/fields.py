"""Which types of event can hold a secret, as far as a trace's metadata tells."""

from __future__ import annotations

from collections.abc import Iterator

from forktail.ctf import Trace
from forktail.ctf.model import Array, Integer, String
from forktail.ctf.nodes import Node
from forktail.masking.names import Kind, kind_of

CUT = "forktail_cut_bytes"


def _walk(*nodes: Node | None) -> Iterator[Node]:
    for node in filter(None, nodes):
        yield node
        yield from _walk(*node.children)


def _text_unit(node: Node) -> int:
    """The bytes to a unit of its encoding, or 0 if it is no text."""
    encoding = node.type.encoding if isinstance(node.type, String | Array) else None
    return encoding.unit if encoding else 0


def _is_bytes(node: Node) -> bool:
    type = node.type
    if not isinstance(type, Array) or type.encoding:
        return False
    return type.is_blob or (isinstance(type.element, Integer) and type.element.bits == 8)


def _says_more(node: Node) -> bool:
    """Whether its name or its neighbours can make a secret of a text that is none by itself."""
    is_number = not (node.children or _text_unit(node))
    is_named = kind_of(node.name) > (Kind.TOKEN if is_number else Kind.ORDINARY)
    texts = {child.name for child in node.children if _text_unit(child)}
    is_pair = "value" in texts and not texts.isdisjoint(("name", "key"))
    is_list = isinstance(node.type, Array) and bool(texts)
    return is_named or is_pair or is_list or node.name == CUT or _text_unit(node) > 1


class Types:
    """Each member has names of types of event."""

    def __init__(self, trace: Trace) -> None:
        self.with_text: set[str] = set()
        self.with_bytes: set[str] = set()
        self.structured: set[str] = set()
        """Those whose texts cannot be judged one by one, as they lie in a file."""
        self.nested: set[str] = set()
        """Those with text below the top level."""
        self.field_names: set[str] = set()
        plans = dict.fromkeys(folder.plan for folder in trace.folders)
        for stream in (stream for plan in plans for stream in plan.streams):
            shared = list(_walk(stream.context, stream.packet_context))
            shared = [node for node in shared if node.name != "procname" and not node.roles]
            for event in stream.events:
                nodes = [*_walk(event.payload, event.context), *shared]
                self.field_names.update(node.name for node in nodes)
                scopes = event.payload, event.context, stream.context, stream.packet_context
                fields = (field for scope in scopes if scope for field in scope.children)
                if any(_text_unit(node) for field in fields for node in _walk(*field.children)):
                    self.nested.add(event.name)
                for names, test in (
                    (self.with_text, _text_unit),
                    (self.with_bytes, _is_bytes),
                    (self.structured, _says_more),
                ):
                    names.update([event.name] if any(map(test, nodes)) else ())
