"""Qualified names for Python 3.10, whose code objects have only bare ones, from their source."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Collection, Iterator

Definition = tuple[str, int]
"""A code object's name and first line."""

_LARGEST_FILE = 4 << 20
_COMPREHENSIONS = {
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
    ast.GeneratorExp: "<genexpr>",
}
_Named = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def _definitions(tree: ast.AST) -> Iterator[tuple[Definition, str]]:
    """By the rules of PEP 3155. Each node waits with its scope's prefix and `global` names."""
    pending: list[tuple[ast.AST, str, set[str]]] = [(tree, "", set())]
    while pending:
        node, prefix, declared = pending.pop()
        outside: list[ast.AST] = list(ast.iter_child_nodes(node))
        inside: list[ast.AST] = []
        name, line = "", getattr(node, "lineno", 0)
        if isinstance(node, ast.Global):
            declared.update(node.names)
        elif isinstance(node, _Named):
            name, inside = node.name, [*node.body]
            line = min([line, *(each.lineno for each in node.decorator_list)])
        elif isinstance(node, ast.Lambda):
            name, inside = "<lambda>", [node.body]
        elif isinstance(node, _Comprehension):  # its first iterable is evaluated outside it
            name, first = _COMPREHENSIONS[type(node)], node.generators[0]
            inside, outside = [*(it for it in outside if it is not first), *first.ifs], [first.iter]
        if name:
            qualified = name if name in declared else prefix + name
            yield (name, line), qualified
            below = "." if isinstance(node, ast.ClassDef | _Comprehension) else ".<locals>."
            own, moved = set[str](), set(inside)
            outside = [each for each in outside if each not in moved]
            pending += ((each, qualified + below, own) for each in reversed(inside))
        pending += ((each, prefix, declared) for each in reversed(outside))


def _may_be_nested(it: Definition, lines: list[bytes]) -> bool:
    name, line = it
    is_indented = b"".join(lines[line - 1 : line])[:1].isspace()
    return name != "<module>" and (is_indented or name.startswith("<"))


def qualified_names(
    path: str, wanted: Collection[Definition], until_ns: int
) -> dict[Definition, str]:
    """Those that are certain. There are none if the file was changed after `until_ns`."""
    try:
        if not (os.path.isabs(path) and os.path.isfile(path)):
            return {}
        if (facts := os.stat(path)).st_mtime_ns > until_ns or facts.st_size > _LARGEST_FILE:
            return {}
        with open(path, "rb") as file:
            source = file.read()
        lines = source.splitlines()
        if not any(_may_be_nested(each, lines) for each in wanted):  # parsing is the costly part
            return {}
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    found: dict[Definition, set[str]] = {}
    for definition, name in _definitions(tree):
        found.setdefault(definition, set()).add(name)
    return {it: names.pop() for it, names in found.items() if it in wanted and len(names) == 1}
