"""Whole names for functions that have no linker's name, spelled as the C++ demangler would.

GCC gives none to a function that other files cannot call: one that is static, in an anonymous
namespace or a lambda, or a template that is made for such a type.
"""

from __future__ import annotations

import re

from forktail.symbols.demangle import function_name
from forktail.symbols.dwarf.codes import Attribute, Tag
from forktail.symbols.dwarf.units import Entry

_CLASSES = (Tag.CLASS, Tag.STRUCTURE, Tag.UNION, Tag.ENUMERATION)
_SIGNS = {Tag.POINTER: "*", Tag.REFERENCE: "&", Tag.RVALUE_REFERENCE: "&&"}
_QUALIFIERS = {Tag.CONST: " const", Tag.VOLATILE: " volatile", Tag.RESTRICT: ""}
_TEMPLATE_OF_LAMBDA = re.compile(r"(operator\(\)|\w+)<.*<lambda\(")
_COROUTINE_FRAME = re.compile(r"(_Z.+)\.[Ff]rame")
_STREAM = re.compile(r"std::basic_(i|o|io)stream<char, std::char_traits<char> >")
_GCC_INTEGER = re.compile(r"\b(long long|long|short)( unsigned)? int\b")


def _spelled(name: str) -> str:
    return _GCC_INTEGER.sub(lambda it: f"unsigned {it[1]}" if it[2] else it[1], name)


def own_name(lineage: list[Entry]) -> str:
    return next(filter(None, (each.name for each in lineage)), "")


def _arguments(lineage: list[Entry]) -> list[str]:
    """Of a template. In its own name, GCC spells all the lambdas of a function alike."""
    for entry in reversed(lineage):
        found = [
            _type(it.target(Attribute.TYPE))
            if it.tag == Tag.TEMPLATE_TYPE
            else str(it.number(Attribute.VALUE))
            for child in entry.children()
            for it in (child.children() if child.tag == Tag.TEMPLATE_PACK else [child])
            if it.tag in (Tag.TEMPLATE_TYPE, Tag.TEMPLATE_VALUE)
        ]
        if any("{lambda" in each for each in found):
            return found
    return []


def _scope_name(entry: Entry, lineage: list[Entry]) -> str:
    if name := own_name(lineage):
        if (head := _TEMPLATE_OF_LAMBDA.match(name)) and (arguments := _arguments(lineage)):
            return f"{head[1]}<{', '.join(arguments)}{' ' * arguments[-1].endswith('>')}>"
        return _spelled(name)
    if entry.tag == Tag.NAMESPACE:
        return "(anonymous namespace)"
    is_lambda = any(each.name.startswith("operator()") for each in entry.children())
    # The demangler's numbers are not in DWARF, and a guess could be that of another lambda.
    place = f"{entry.number(Attribute.LINE)}:{entry.number(Attribute.COLUMN)}"
    return f"{{{'lambda' if is_lambda else 'unnamed type'} at {place}}}"


def _scope(declaration: Entry) -> str:
    """With a "::" at its end, unless it is empty."""
    for outer in reversed(declaration.ancestors()):
        if outer.tag in (Tag.FUNCTION, Tag.INLINED):
            return f"{signature(outer.lineage())}::"
        if outer.tag == Tag.NAMESPACE or outer.tag in _CLASSES:
            return f"{qualified(outer.lineage())}::"
    return ""


def qualified(lineage: list[Entry]) -> str:
    return _scope(lineage[-1]) + _scope_name(lineage[0], lineage)


def _bare(type: Entry | None) -> Entry | None:
    """Without the qualifiers that are no part of a parameter's type."""
    for _ in range(64):
        if not type or (type.tag not in _QUALIFIERS and type.tag != Tag.TYPEDEF):
            break
        inner = type.target(Attribute.TYPE)
        if type.tag == Tag.TYPEDEF and _is_named_by_typedef(inner):
            break
        type = inner
    return type


def _is_named_by_typedef(type: Entry | None) -> bool:
    if not type or type.tag not in _CLASSES or type.name:
        return False
    return Attribute.TYPE_UNIT in type.values or not type.ancestors()


def _type(type: Entry | None, signs: str = "", after: str = "") -> str:
    """`signs` are the stars and qualifiers around it, and `after` follows them."""
    if type is None:
        return f"void{signs}{after}"
    if not type.name and (id := type.number(Attribute.TYPE_UNIT)):
        return f"{{type {id:x}}}{signs}{after}"
    inner = type.target(Attribute.TYPE)
    if type.tag in _SIGNS:
        return _type(inner, _SIGNS[type.tag] + signs, after)
    if (qualifier := _QUALIFIERS.get(type.tag)) is not None:
        return _type(inner, qualifier + signs.removeprefix(qualifier), after)
    if type.tag == Tag.MEMBER_POINTER:
        return _type(inner, f" {_type(type.target(Attribute.CONTAINING_TYPE))}::*{signs}", after)
    if type.tag == Tag.TYPEDEF and not _is_named_by_typedef(inner):
        return _type(inner, signs, after)
    around = f" ({signs.lstrip()}{after})" if signs else after
    if type.tag == Tag.FUNCTION_TYPE:
        return _type(inner, "", (around or " ") + _parameters(type))
    if type.tag == Tag.ARRAY:
        return _type(inner, "", f"{around} {''.join(map(_extent, type.children()))}")
    is_scoped = type.tag in _CLASSES or type.tag == Tag.TYPEDEF
    return f"{qualified(type.lineage()) if is_scoped else _spelled(type.name)}{signs}{after}"


def _extent(dimension: Entry) -> str:
    if Attribute.UPPER_BOUND in dimension.values:
        return f"[{dimension.number(Attribute.UPPER_BOUND) + 1}]"
    return f"[{dimension.number(Attribute.COUNT) or ''}]"


def _parameters(function: Entry) -> str:
    """In brackets, and with the qualifiers of `this`."""
    types, this = [], ""
    for child in function.children():
        if child.tag == Tag.ELLIPSIS:
            types.append("...")
        for each in child.children() if child.tag == Tag.PARAMETER_PACK else [child]:
            if each.tag != Tag.PARAMETER:
                continue
            type = _bare(each.target(Attribute.TYPE))
            if not each.number(Attribute.ARTIFICIAL):
                types.append(_type(type))
            elif type and (pointee := type.target(Attribute.TYPE)) and not this:
                this = _QUALIFIERS.get(pointee.tag, "")
    this += " &" * function.number(Attribute.LVALUE_THIS)
    return f"({', '.join(types)}){this}{' &&' * function.number(Attribute.RVALUE_THIS)}"


def symbol_of(lineage: list[Entry]) -> str:
    symbols = (each.text(Attribute.LINKAGE_NAME) for each in lineage)
    return next(filter(None, symbols), b"").decode(errors="replace")


def _coroutine(lineage: list[Entry]) -> str:
    """GCC's body of one takes a frame, whose type is declared in it and named after its symbol."""
    first = next((it for it in lineage[-1].children() if it.tag == Tag.PARAMETER), None)
    pointer = first and first.target(Attribute.TYPE)
    frame = pointer and pointer.target(Attribute.TYPE)
    found = frame and _COROUTINE_FRAME.fullmatch(frame.name)
    return found[1] if found else ""


def signature(lineage: list[Entry]) -> str:
    """Of a function in C++."""
    if symbol := symbol_of(lineage) or _coroutine(lineage):
        return function_name(symbol)
    name = qualified(lineage)
    if name.isidentifier() and any(each.number(Attribute.EXTERNAL) for each in lineage):
        return name  # main, or extern "C"
    # With type units, GCC gives the declaration no parameters.
    abstract = (each for each in reversed(lineage) if Attribute.ABSTRACT_ORIGIN not in each.values)
    name += next((it for it in map(_parameters, abstract) if it != "()"), "()")
    return _STREAM.sub(r"std::\1stream", name)


def keeps_blocks(lineage: list[Entry]) -> bool:
    """Whether a function in C cannot be allocating for its caller: it is asked for nothing, or no
    pointer goes in or out. A file that has only lines says nothing of parameters."""
    declaration = lineage[-1]
    if not declaration.number(Attribute.PROTOTYPED):
        return False
    parameters = [each for each in declaration.children() if each.tag == Tag.PARAMETER]
    result, *types = (_bare(each.target(Attribute.TYPE)) for each in (declaration, *parameters))
    if not all(each is None or each.tag == Tag.BASE_TYPE for each in (result, *types)):
        return not parameters
    return not parameters or not result or result.number(Attribute.BYTE_SIZE) < 4
