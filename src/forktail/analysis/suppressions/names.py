"""The spellings that compilers, linkers and symbolizers give to one function."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

_COPY = r"\.(?:part|isra|constprop|cold|lto_priv|localalias|llvm|__uniq|specialized)(?:\.[\dA-F]+)?"
# A symbol version, or the tags of a copy that the compiler made. `.*` is how a rule says "any".
_SUFFIX = re.compile(rf"(?:@.*| \[clone .*|(?:{_COPY})+|\.\*)$")
STRUCTOR = re.compile(r"(?<=\w[CD])[12](?=[EIB])")
"""The digit that tells the two symbols of one C++ constructor or destructor apart."""

_LIBC = re.compile(r"(?:^|/)(?:lib(?:c|dl|pthread|rt|resolv)(?:-[\d.]+)?\.so|ld-[^/]*\.so)[.\d]*$")
_LIBC_ALIAS = re.compile(r"^_*(?:GI_+)?(?:libc_|IO_)?(?:new_)?|(?:_\d+_\d+|_impl|64|(?<=clone)3)$")

_OPERATOR = r"\boperator\b(?:\(\)|\[\]|<=>|<<?=? ?|->\*?|[-+*/%^&|~!=>,]+|(?: [^(< ]+)+)"
_TOKEN = re.compile(rf"(?P<word>{_OPERATOR}|~?[\w$]+)|->|::<| \(|::|.")


def without_suffix(name: str) -> str:
    """`parse.part.0` and `parse@@V2` are both `parse`."""
    return _SUFFIX.sub("", name, count=1)


def plain(name: str) -> str:
    """One spelling for all the symbols of a function."""
    name = without_suffix(name)
    return STRUCTOR.sub("1", name) if name.startswith("_ZN") else name


@lru_cache(maxsize=4096)
def in_libc(module: str | None) -> bool:
    return module is not None and _LIBC.search(module) is not None


def libc_name(name: str) -> str:
    """What the aliases of a C library function share: `fopen` for `_IO_new_fopen`."""
    return _LIBC_ALIAS.sub("", without_suffix(name))


class Declaration(NamedTuple):
    """The parts of a demangled name such as `void ns::put<int>(int)`."""

    qualified: str
    """All before the parameters: `void ns::put<int>`."""
    short: str | None
    """`put`. None for what has no name of its own, such as a Rust closure."""
    template: bool


@lru_cache(maxsize=4096)
def declaration(function: str) -> Declaration:
    short, template = None, False
    parameters: int | None = None
    depth = 0
    for match in _TOKEN.finditer(function):
        token = match[0]
        if token in ("<", "::<", "(", " (", "[", "{"):
            if depth == 0 and parameters is None:
                template |= token.endswith("<")
                parameters = match.start() if token == "(" and short else None
            depth += 1
        elif token in (">", ")", "]", "}"):
            depth = max(depth - 1, 0)
        elif depth == 0 and token == "::":
            # Lambdas and local classes are scoped by a whole function, parameters included.
            short, template, parameters = None, False, None
        elif depth == 0 and match["word"] and parameters is None:
            short, template = token, False
    return Declaration(function[:parameters], short, template)
