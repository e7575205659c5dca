"""Writes a program as C."""

from __future__ import annotations

from .model import Root
from .statements import (
    Allocate,
    Assign,
    Call,
    Fork,
    Function,
    Member,
    Place,
    Program,
    Read,
    Return,
    Spin,
    Statement,
    Value,
)

_VARIABLES = {
    "global": "globals[{}]",
    "mapping": "mapping[{}]",
    "static TLS": "per_thread[{}]",
    "plugin global": "plugin.globals[{}]",
    "local": "p{}",
    "local array": "array{}[2]",
    "argument": "argument{}",
}
_ACCESSORS = {
    "pthread key": ("pthread_getspecific(keys[{}])", "pthread_setspecific(keys[{}], {})"),
    "dynamic TLS": ("plugin.get({})", "plugin.set({}, {})"),
}
_MAKERS = {
    "malloc": "malloc({size})",
    "calloc": "calloc(1, {size})",
    "realloc": "realloc({old}, {size})",
    "posix_memalign": "aligned({size})",
    "strdup": "strdup(text({size}))",
    "plugin_allocate": "plugin.allocate({size})",
}


def write(program: Program) -> str:
    parts = [f'// Seed {program.seed}: {program.level}, {program.allocator}\n#include "runtime.h"']
    parts += map(_function, program.functions)
    cases = [
        f"    case {number}: {image.main.name}(); break;\n"
        for number, image in enumerate(program.images)
        if image.main
    ]
    parts.append(
        "int main(int argc, char **argv) {\n"
        f"    switch (set_up(argc, argv)) {{\n{''.join(cases)}    }}\n    return 0;\n}}\n"
    )
    return "\n\n".join(parts)


def _function(function: Function) -> str:
    parameter = f"void *{_place(function.parameter)}" if function.parameter else "void"
    lines = [
        f"static {'' if function.may_inline else 'APART '}void *{function.name}({parameter}) {{"
    ]
    lines += [f"    {_declaration(root)};" for root in function.locals]
    lines += [f"    {_statement(statement)}" for statement in function.body]
    if not isinstance(function.body[-1], Return):
        lines.append("    return NULL;")
    return "\n".join([*lines, "}"])


def _declaration(root: Root) -> str:
    return f"ARRAY(array{root.index})" if root.kind == "local array" else f"void *{_place(root)}"


def _statement(statement: Statement) -> str:
    match statement:
        case Assign(Root(kind, index), value) if kind in _ACCESSORS:
            return _ACCESSORS[kind][1].format(index, _value(value)) + ";"
        case Assign(place, value):
            return f"{_place(place)} = {_value(value)};"
        case Return(value):
            return f"return {_value(value)};"
        case Fork(child):
            return f"if (in_child()) {_value(child)};"
        case Spin(thread):
            return f"SPIN({thread});"
        case _:
            return f"{_value(statement)};"


def _place(place: Place) -> str:
    if isinstance(place, Member):
        return f"((void **){_value(place.start)})[{place.word.index}]"
    pattern = _VARIABLES.get(place.kind) or _ACCESSORS[place.kind][0]
    return pattern.format(place.index)


def _value(value: Value | int | str) -> str:
    match value:
        case None:
            return "NULL"
        case Read(place, shift):
            return f"(void *)((char *){_place(place)} + {shift})" if shift else _place(place)
        case Allocate(block, old):
            return _MAKERS[block.made_by].format(size=block.size, old=_value(old))
        case Call(function, arguments):
            return f"{function}({', '.join(map(_value, arguments))})"
        case _:
            return str(value)
