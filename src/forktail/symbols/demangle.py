"""Linker names to the names that programmers read.

C++ goes to libstdc++'s demangler where the machine has one, because that is the code in c++filt
and valgrind, so names are spelled as users know them. `multi_demangle` takes Rust, and whatever
libstdc++ refuses.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

_CLONE_SUFFIXES = re.compile(
    r"(?:\.(?:cold|part|isra|constprop|llvm|lto_priv|localalias|clone|specialized|__uniq|__part"
    r"|\d+)(?:\.[0-9A-F]+)?)+$"
)
_FROM_C = re.compile(r"^_[ZR]|@\w*plt$|@@?GLIBC|^\w+\.(part|isra|constprop|lto_priv)\.\d")
_RUST_LEGACY = re.compile(r"_ZN.*17h[0-9a-f]{16}E(?=\.|$)")
_COROUTINE_FRAME = re.compile(r"\.[Ff]rame\.(?:actor|destroy)")
_OPERATOR = re.compile(r"\boperator(?:\(\)|[-<>=*]+ ?| (?:new|delete)|\"\" )")
_PUNCTUATION = re.compile(r"[<>(){} ]")
_THUNK = re.compile(r"(?:non-virtual|virtual|covariant return) thunk to |transaction clone for ")
_QUALIFIERS = frozenset(("const", "volatile", "&", "&&"))


def function_name(symbol: str) -> str:
    """`symbol` demangled, without return type, Rust hash, symbol version or clone suffix."""
    name = symbol.partition("@")[0] or symbol
    if symbol == f"{name}@plt":
        return f"{function_name(name)}@plt"
    if rust := _RUST_LEGACY.match(name):
        return _portable_demangler()(rust[0])
    if name.startswith("_Z"):
        name = _coroutine_of(name) or name
        # Other Itanium names have no dots, so all that follows one was added by the optimiser.
        name = name.partition(".")[0]
        return _without_return_type(_system_demangler()(name)) or _portable_demangler()(name)
    if name.startswith("_R"):
        return _portable_demangler()(name.partition(".")[0])
    return (_CLONE_SUFFIXES.sub("", name) or name) if "." in name else name


def variable_name(symbol: str) -> str:
    """The same for a variable. One that is local to a C++ function has that as its scope."""
    is_cxx = symbol.startswith("_Z") and not _RUST_LEGACY.match(symbol)
    return (is_cxx and with_return_type(symbol)) or function_name(symbol)


def go_function_name(symbol: str) -> str:
    """For a program in Go, where `T.clone` and `f.func1.2` are whole names. It may have C too."""
    return function_name(symbol) if _FROM_C.search(symbol) else symbol


def type_name(mangled: str) -> str:
    """Of a C++ type, as its `type_info` has it. A star marks one that is local to its file."""
    mangled, prefix = mangled.removeprefix("*"), "typeinfo name for "
    name = function_name(f"_ZTS{mangled}")
    return name.removeprefix(prefix) if name.startswith(prefix) else mangled


def _coroutine_of(symbol: str) -> str:
    """GCC moves a coroutine's body to a function of a frame, whose type is `symbol.Frame`."""
    if not (found := _COROUTINE_FRAME.search(symbol)):
        return ""
    end = found.start() + len(".Frame")
    starts = (each.start() for each in re.finditer("_Z", symbol[:end]))
    # As with any name in a symbol, its length comes first.
    return next((symbol[at:end] for at in starts if symbol.endswith(str(end - at), 0, at)), "")


def with_return_type(symbol: str) -> str:
    """A C++ template's name with its return type, as c++filt prints it; else empty."""
    return _system_demangler()(re.split("[.@]", symbol)[0]) if symbol.startswith("_Z") else ""


def _without_return_type(signature: str) -> str:
    """Only templates carry a return type. Empty if it can't be told from the name."""
    if ">(" not in signature:
        return signature
    prefix = thunk[0] if (thunk := _THUNK.match(signature)) else ""
    signature = signature[len(prefix) :]
    masked = _OPERATOR.sub(lambda operator: "_" * len(operator[0]), signature)
    end = masked.rfind(")") + 1

    # Backwards from the parameters, because a return type may hold any expression.
    brackets = angles = 0
    for match in reversed(list(_PUNCTUATION.finditer(masked, 0, end))):
        mark, at = match[0], match.start()
        if mark in ")}":
            if not brackets and not angles and masked.startswith(")(", at):
                return ""  # It returns a pointer to a function, which wraps around the name.
            brackets += 1
        elif mark in "({":
            brackets -= 1
        elif brackets:
            continue
        elif mark != " ":
            angles += 1 if mark == ">" else -1
        elif not angles and masked[at + 1 :].partition("::")[0] not in _QUALIFIERS:
            # The spaces in a conversion operator's type look like the end of a return type.
            return "" if "operator " in masked[: at + 1] else prefix + signature[at + 1 :]
    return "" if brackets or angles else prefix + signature


@cache
def _system_demangler() -> Callable[[str], str]:
    """`__cxa_demangle`, as a function that returns "" on failure."""
    try:
        import ctypes

        # PyDLL keeps the GIL: handing it over would cost more than the call.
        library = ctypes.PyDLL("libstdc++.so.6")
        cxa_demangle, free = library["__cxa_demangle"], ctypes.PyDLL(None).free
    except (ImportError, OSError, AttributeError):
        return lambda name: ""
    cxa_demangle.argtypes = [ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p]
    cxa_demangle.restype = ctypes.c_void_p
    free.argtypes = [ctypes.c_void_p]
    free.restype = None

    def demangle(name: str) -> str:
        text = cxa_demangle(name.encode(), None, None, None)
        if not text:
            return ""
        try:
            return ctypes.string_at(text).decode(errors="replace")
        finally:
            free(text)

    return demangle


@cache
def _portable_demangler() -> Callable[[str], str]:
    """A function that returns its argument on failure."""
    try:
        from multi_demangle import DemangleOptions, demangle_symbol
    except ImportError:
        return lambda name: name
    options = DemangleOptions(return_type=False, parameters=True)
    return lambda name: demangle_symbol(name, options) or name
