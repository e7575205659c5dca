"""Turns types into trees of nodes, and ties each length and tag to the field that it comes from.

Each use of a type gets nodes of its own, because a path means something else in each place. An
integer that a path refers to is given a register, from which its array or variant reads it.
"""

from __future__ import annotations

from forktail.ctf.model import (
    MAX_FIELDS,
    TOO_MANY_FIELDS,
    Array,
    Boolean,
    Enum,
    FieldPath,
    Integer,
    LimitError,
    MetadataError,
    Optional,
    Role,
    Scope,
    Struct,
    Type,
    Variant,
)
from forktail.ctf.ranges import Segment, split_ranges

# An alias can bring a role to any scope, but it means something only in these.
_ROLES_BY_SCOPE = {
    Scope.PACKET_HEADER: Role.MAGIC | Role.UUID | Role.STREAM_CLASS | Role.STREAM_INSTANCE,
    Scope.PACKET_CONTEXT: (Role.CLOCK | Role.END_TIME | Role.CONTENT_SIZE | Role.PACKET_SIZE)
    | (Role.SEQUENCE | Role.DISCARDED | Role.CHECKSUM),
    Scope.EVENT_HEADER: Role.EVENT_ID | Role.CLOCK,
}


class Node:
    """A field. Its children are its members, its options or its element."""

    __slots__ = (
        "children",
        "index",
        "keys",
        "name",
        "reachable",
        "register",
        "roles",
        "scope",
        "segments",
        "sources",
        "type",
    )

    def __init__(self, type: Type, name: str, scope: int) -> None:
        self.type = type
        self.name = name
        self.scope = scope
        self.roles = type.roles & _ROLES_BY_SCOPE.get(scope, 0)
        self.children: list[Node] = []
        # A path goes into a child by key, or without one into each that is reachable.
        self.keys: dict[str, Node] = {}
        self.reachable: list[Node] = []
        # The fields that may hold its length or its tag: one, unless a variant holds them.
        self.sources: list[Node] = []
        # Which labels of an enum, or which options of a variant, each value has.
        self.segments: list[Segment] = []
        self.register: Register | None = None
        self.index = -1


class Register:
    """Fields that stand in for each other share one, so registers can be joined."""

    def __init__(self, scope: int) -> None:
        self.scope = scope
        self.joined: Register | None = None
        self.number = 0

    def final(self) -> Register:
        register = self
        while register.joined:
            register = register.joined
        return register


class TreeBuilder:
    def __init__(self) -> None:
        self.registers: list[Register] = []
        # Whether an event can leave unset a register that it then reads.
        self.may_leave_unset = False
        # How wide the fields with a role are, in the scope that was built last.
        self.widths: dict[int, int] = {}
        self._scopes: dict[int, Node] = {}
        self._open: list[Node] = []
        self._enums: dict[Enum, list[Segment]] = {}
        self._budget = 10 * MAX_FIELDS

    def scope(self, scope: int, type: Struct | None) -> Node | None:
        """Scopes must come in decoding order: each replaces its namesake and all after it."""
        self._scopes = {key: node for key, node in self._scopes.items() if key < scope}
        self._open, self.widths = [], {}
        if type is None:
            return None
        node = self._scopes[scope] = Node(type, "", scope)
        self._fill(node)
        return node

    def _spend(self, steps: int) -> None:
        """Paths and overlapping ranges can cost the square of what the metadata weighs."""
        self._budget -= steps
        if self._budget < 0:
            raise LimitError(TOO_MANY_FIELDS)

    def _fill(self, node: Node) -> None:
        type = node.type
        if isinstance(type, Integer):
            if isinstance(type, Enum):
                node.segments = self._labels(type)
            for bit in range(node.roles.bit_length()):
                if node.roles >> bit & 1:
                    self.widths[1 << bit] = type.bits
        elif isinstance(type, Struct):
            self._open.append(node)
            for member in type.members:
                child = node.keys[member.key] = Node(member.type, member.name, node.scope)
                node.keys.setdefault(member.name, child)
                node.children.append(child)
                self._fill(child)
            self._open.pop()
        elif isinstance(type, Variant):
            self._variant(node, type)
        elif isinstance(type, Array):
            if isinstance(type.length, FieldPath):
                node.sources = self._resolve(type.length, Integer, "integer or enum")
            node.children = node.reachable = [Node(type.element, "", node.scope)]
            self._fill(node.children[0])
            node.reachable = []

    def _labels(self, type: Enum) -> list[Segment]:
        if type not in self._enums:
            self._enums[type] = split_ranges([r[1:] for r in type.ranges], type, self._spend)
        self._spend(sum(len(segment[2]) for segment in self._enums[type]))
        return self._enums[type]

    def _variant(self, node: Node, type: Variant) -> None:
        if type.tag is None:
            raise MetadataError("a variant is used without a tag")
        if isinstance(type, Optional) and type.by_boolean:
            node.sources = self._resolve(type.tag, Boolean, "boolean")
        else:
            node.sources = self._resolve(type.tag, Integer, "integer or enum")
        tags = [source.type for source in node.sources]
        if len({isinstance(tag, Integer) and tag.signed for tag in tags}) > 1:
            raise MetadataError("the tag may be either signed or unsigned", type.tag.line)
        ranges = type.ranges
        if ranges is None:
            ranges = _named_ranges(type, tags[0], type.tag.line)
        self._spend(tags[0].weight)
        widest = max(tags, key=lambda tag: getattr(tag, "bits", 0))
        node.segments = [
            (low, high, (ranges[matches[0]][0],))
            for low, high, matches in split_ranges([r[1:] for r in ranges], widest, self._spend)
        ]
        for option in type.options:
            child = Node(option.type, option.name, node.scope)
            node.children.append(child)
            node.keys = {option.key: child, option.name: child} if option.key else {}
            node.reachable = [child]
            self._fill(child)
        node.keys, node.reachable = {}, node.children

    def _through(self, nodes: list[Node], key: str | None) -> list[Node]:
        """What `key` leads to from any of `nodes`. None leads to what they may turn out to be."""
        found, pending = [], nodes[::-1]
        while pending:
            self._spend(1)
            node = pending.pop()
            if key is not None and key in node.keys:
                found.append(node.keys[key])
            elif node.reachable:
                self.may_leave_unset |= node.reachable is node.children
                pending += node.reachable[::-1]
            elif key is None:
                found.append(node)
        return found

    def _follow(self, trail: list[list[Node]], keys: list[str | None]) -> list[Node]:
        for key in keys:
            if trail and key is not None:
                trail.append(self._through(trail[-1], key))
            else:
                del trail[-1:]
        return self._through(trail[-1], None) if trail else []

    def _resolve(self, path: FieldPath, kind: type[Type], what: str) -> list[Node]:
        """Finds the fields that `path` may name, and gives them one register."""
        if path.scope is not None:
            trails = [[[self._scopes[path.scope]]]] if path.scope in self._scopes else []
        elif path.outwards:
            trails = [[[start]] for start in [*self._scopes.values(), *self._open][::-1]]
        else:
            trails = [[[struct] for struct in self._open]]
        for trail in trails:
            sources = self._follow(trail, path.keys)
            if sources and all(isinstance(source.type, kind) for source in sources):
                self._share_register(sources)
                return sources
        name = ".".join(key or "(parent)" for key in path.keys)[:80]
        raise MetadataError(f"{name!r} names no earlier {what}", path.line)

    def _share_register(self, sources: list[Node]) -> None:
        if sources[0].register is None:
            sources[0].register = Register(sources[0].scope)
            self.registers.append(sources[0].register)
        shared = sources[0].register.final()
        for source in sources:
            if source.register and source.register.final() is not shared:
                source.register.final().joined = shared
            source.register = shared


def _named_ranges(type: Variant, tag: Type, line: int) -> list[tuple[int, int, int]]:
    if not isinstance(tag, Enum):
        raise MetadataError("the variant's tag is not an enum", line)
    options = {option.name: index for index, option in enumerate(type.options)}
    options |= {option.key: index for index, option in enumerate(type.options)}
    return [
        (index, low, high)
        for label, low, high in tag.ranges
        if (index := options.get(label, options.get(label.removeprefix("_")))) is not None
    ]
