"""TSDL's grammar, by recursive descent: from tokens to blocks that hold model types."""

from __future__ import annotations

from forktail.ctf.model import (
    MAX_DEPTH,
    MAX_FIELDS,
    MAX_FLAWS,
    TOO_DEEP,
    TOO_MANY_PARTS,
    Array,
    Enum,
    FieldPath,
    Flaws,
    Integer,
    LimitError,
    Member,
    MetadataError,
    Scope,
    String,
    Struct,
    Type,
    Variant,
)
from forktail.ctf.tsdl.attributes import Attributes, float_type, integer_type, is_alignment
from forktail.ctf.tsdl.tokens import END, Tokens

_BLOCKS = {"trace", "env", "clock", "stream", "event", "callsite"}
_NAMED_TYPES = {"struct", "variant", "enum"}
_KEYWORDS = {"const", "integer", "floating_point", "typedef", "typealias", *_NAMED_TYPES}
_SCOPE_PREFIXES = {
    "trace.packet.header.": Scope.PACKET_HEADER,
    "stream.packet.context.": Scope.PACKET_CONTEXT,
    "stream.event.header.": Scope.EVENT_HEADER,
    "stream.event.context.": Scope.COMMON_CONTEXT,
    "event.context.": Scope.EVENT_CONTEXT,
    "event.fields.": Scope.PAYLOAD,
}


class Parser:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        # One table for each open pair of braces. Keys are "uint8_t", "struct point" and so on.
        self._names: list[dict[str, Type]] = [{}]
        self._env: dict[str, int | str] = {}
        self._integers: dict[tuple[str, ...], Integer] = {}
        self._nesting = 0

    def blocks(self, flaws: Flaws) -> list[Attributes]:
        """After an error, goes on at the next block."""
        tokens = self._tokens
        blocks: list[Attributes] = []
        while tokens.current != END and len(flaws) < MAX_FLAWS:
            if len(blocks) > MAX_FIELDS:
                raise LimitError(TOO_MANY_PARTS, tokens.line())
            start = tokens.place()
            try:
                self._declaration(blocks)
            except MetadataError as error:
                flaws.add(error)
                del self._names[1:]
                self._nesting = 0
                tokens.resume(start, _BLOCKS)
        return blocks

    def _declaration(self, blocks: list[Attributes]) -> None:
        tokens = self._tokens
        if tokens.current in _BLOCKS:
            blocks.append(self._block())
        elif not self._alias():
            self._type()
            # Older LTTng leaves out the semicolon between two declarations.
            if tokens.current in _NAMED_TYPES:
                return
        tokens.expect(";")

    def _block(self) -> Attributes:
        line = self._tokens.line()
        block = self._entries(Attributes(self._tokens.take(), lambda: line))
        if block.kind == "env":
            self._env.update(block.values)
        return block

    def _entries(self, attributes: Attributes) -> Attributes:
        tokens = self._tokens
        tokens.expect("{")
        self._names.append({})
        while not tokens.accept("}"):
            if tokens.current in _NAMED_TYPES:
                self._type()
            elif not self._alias():
                name = tokens.dotted_name()
                if tokens.accept(":="):
                    attributes.types[name] = self._type()
                else:
                    tokens.expect("=")
                    attributes.values[name] = tokens.value()
            tokens.expect(";")
        self._names.pop()
        return attributes

    def _alias(self) -> bool:
        """Reads a typedef or a typealias, if one is next."""
        tokens = self._tokens
        if tokens.accept("typedef"):
            self._names[-1].update(self._declarators(self._type(before_name=True)))
        elif tokens.accept("typealias"):
            type = self._dimensions(self._type())
            tokens.expect(":=")
            self._names[-1][self._type_name(before_name=False)] = type
        else:
            return False
        return True

    def _type_name(self, before_name: bool) -> str:
        """Reads `unsigned long` or `void *`, but leaves the last word if it names a field."""
        tokens = self._tokens
        words = [tokens.identifier()]
        while _is_word(tokens.current) and (not before_name or _is_word(tokens.following())):
            words.append(tokens.take())
        return " ".join(word for word in words if word != "const")

    def _known(self, name: str) -> Type | None:
        for names in reversed(self._names):
            if name in names:
                return names[name]
        return None

    def _find(self, name: str) -> Type:
        if (type := self._known(name)) is not None:
            return type
        if self._tokens.current == END:
            raise self._tokens.unexpected("the rest of a declaration")
        raise self._tokens.error(f"the type {name[:80]!r} is not declared")

    def _type(self, before_name: bool = False) -> Type:
        tokens = self._tokens
        self._nesting += 1
        if self._nesting > MAX_DEPTH:
            raise LimitError(TOO_DEEP, tokens.line())
        tokens.accept("const")
        type: Type
        if tokens.accept("integer"):
            type = self._integer()
        elif tokens.accept("floating_point"):
            type = float_type(self._entries(Attributes("floating_point", tokens.line)))
        elif tokens.accept("string"):
            if tokens.current == "{":
                self._entries(Attributes("string", tokens.line))
            type = String()
        elif tokens.current in _NAMED_TYPES:
            type = self._compound()
        else:
            type = self._find(self._type_name(before_name))
        self._nesting -= 1
        return self._bounded(type)

    def _integer(self) -> Integer:
        """LTTng spells out the same few integers for every field, which is most of its text."""
        tokens = self._tokens
        spelling, start = tokens.braces(), tokens.place()
        if integer := self._integers.get(spelling):
            tokens.skip(len(spelling))
            return integer
        integer = integer_type(self._entries(Attributes("integer", tokens.line)))
        if tokens.place() == start + len(spelling):
            self._integers[spelling] = integer
        return integer

    def _bounded(self, type: Type) -> Type:
        # Aliases and array dimensions add depth without any recursion in the parser.
        if type.depth > MAX_DEPTH:
            raise LimitError(TOO_DEEP, self._tokens.line())
        return type

    def _compound(self) -> Type:
        """Reads a struct, variant or enum: a definition, or a reference to an earlier one."""
        tokens = self._tokens
        kind = tokens.take()
        name = f"{kind} {tokens.take()}" if tokens.current.isidentifier() else None
        tag = None
        if kind == "variant" and tokens.accept("<"):
            tag = self._path(tokens.dotted_name())
            tokens.expect(">")
        type: Type
        if name and tokens.current not in ("{", ":"):
            type = self._find(name)
            return Variant(type.options, tag) if tag and isinstance(type, Variant) else type
        if kind == "struct":
            type = Struct(self._members(), self._struct_alignment())
        elif kind == "variant":
            type = Variant(self._members(), tag)
        else:
            type = self._enum()
        if name:
            self._names[-1][name] = type
        return type

    def _struct_alignment(self) -> int:
        tokens = self._tokens
        if tokens.current != "align" or tokens.following() != "(":
            return 1
        tokens.take()
        tokens.take()
        alignment = tokens.integer()
        if not is_alignment(alignment):
            raise tokens.error(f"the alignment {alignment} is not a power of two")
        tokens.expect(")")
        return alignment

    def _members(self) -> list[Member]:
        tokens = self._tokens
        types: dict[str, Type] = {}
        tokens.expect("{")
        self._names.append({})
        while not tokens.accept("}"):
            if self._plain_member(types):
                continue
            if not self._alias():
                declares_type = tokens.current in _NAMED_TYPES
                base = self._type(before_name=True)
                if not (declares_type and tokens.current == ";"):
                    if isinstance(base, Variant) and base.tag is None:
                        raise tokens.error("a variant is used without a tag")
                    for key, type in self._declarators(base):
                        if key in types:
                            raise tokens.error(f"the field {key!r} is declared twice")
                        types[key] = type
            tokens.expect(";")
        self._names.pop()
        return _named_members(types)

    def _plain_member(self, types: dict[str, Type]) -> bool:
        """Reads `u32 pid;` if that is next. Such fields are most of a recording's metadata."""
        word, key, end = [*self._tokens.ahead(3), END, END][:3]
        if end != ";" or not key.isidentifier() or key in types or self._nesting >= MAX_DEPTH:
            return False
        type = String() if word == "string" else None if word in _KEYWORDS else self._known(word)
        if not isinstance(type, (Integer, String)):
            return False
        types[key] = type
        self._tokens.skip(3)
        return True

    def _declarators(self, base: Type) -> list[tuple[str, Type]]:
        declared = [(self._tokens.identifier(), self._dimensions(base))]
        while self._tokens.accept(","):
            declared.append((self._tokens.identifier(), self._dimensions(base)))
        return declared

    def _dimensions(self, type: Type) -> Type:
        lengths = []
        while self._tokens.accept("["):
            lengths.append(self._length())
            self._tokens.expect("]")
        for length in reversed(lengths):
            type = self._bounded(Array(type, length))
        return type

    def _length(self) -> int | FieldPath:
        length = self._tokens.value()
        if isinstance(length, str):
            constant = self._env.get(length[4:]) if length.startswith("env.") else None
            if not isinstance(constant, int):
                return self._path(length)
            length = constant
        if length < 0:
            raise self._tokens.error("the array's length is negative")
        return length

    def _path(self, text: str) -> FieldPath:
        for prefix, scope in _SCOPE_PREFIXES.items():
            if text.startswith(prefix):
                return FieldPath(scope, [*text[len(prefix) :].split(".")], self._tokens.line())
        return FieldPath(None, [*text.split(".")], self._tokens.line(), outwards=True)

    def _enum(self) -> Enum:
        tokens = self._tokens
        base = self._type() if tokens.accept(":") else self._find("int")
        if not isinstance(base, Integer):
            raise tokens.error("the enum is not based on an integer")
        ranges = []
        high = -1
        tokens.expect("{")
        while not tokens.accept("}"):
            label = tokens.quoted() if tokens.current[:1] == '"' else tokens.identifier()
            low = tokens.integer() if tokens.accept("=") else high + 1
            high = tokens.integer() if tokens.accept("...") else low
            if high < low:
                raise tokens.error(f"the range of {label!r} ends before it starts")
            ranges.append((label, low, high))
            if tokens.current != "}":
                tokens.expect(",")
        return Enum(base, ranges)


def _is_word(token: str) -> bool:
    return token.isidentifier() or token == "*"


def _named_members(types: dict[str, Type]) -> list[Member]:
    """A leading underscore only escapes keywords, so it goes, unless two names would then clash."""
    names: dict[str, str] = {}
    # Shortest first: `a` keeps its name, which makes `_a` keep its own, and so `__a` too.
    for key in sorted(types, key=len):
        bare = key.removeprefix("_")
        names[key] = key if names.get(bare) == bare else bare
    return [Member(key, names[key], type) for key, type in types.items()]
