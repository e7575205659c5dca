"""Rules for given leaks, written so that valgrind honours them too.

No `...` stands between two frames: it would also hide every later leak below the outer one.
The rule for a Python stack names its Python frames, and so is for forktail alone.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice

from forktail.analysis.suppressions import frame_texts, names
from forktail.analysis.suppressions.index import Finding
from forktail.model.frames import Frame, Stack
from forktail.model.heap import Leak
from forktail.model.python import folded, has_python

_Describer = Callable[[Frame], tuple[str, bool]]

# Valgrind rejects a longer rule. It reads only the first --num-callers lines of a shorter one.
_MOST_LINES = 500

# Valgrind reports these under more than one name; see `frame_texts.allocator_frames`.
_ALLOCATOR_LINES = {
    "realloc": ("fun:*alloc",),
    "reallocarray": ("fun:*alloc*",),
    "posix_memalign": ("...", "fun:posix_memalign"),
    "aligned_alloc": ("fun:*align*",),
    "valloc": ("obj:*/vgpreload_memcheck*",),
}
_THREAD_ROOTS = ("start_thread", "clone", "dl_start_user")
_RUST = re.compile(r"_R[A-Z]|_ZN.*17h[0-9a-f]{16}E")
_RUST_HASH = re.compile(r"(?<=17h)[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]+(?=_\d)")


def generate(leaks: Iterable[Leak]) -> str:
    """One valgrind rule for each distinct chain of functions, in the order of `leaks`."""
    describe = cache(_describe)
    groups: dict[tuple[str, ...], list[Leak]] = {}
    for leak in leaks:
        groups.setdefault(frame_lines(leak, describe), []).append(leak)
    return "".join(_rule(lines, group) for lines, group in groups.items())


def _rule(lines: tuple[str, ...], leaks: list[Leak]) -> str:
    found = {leak.kind for leak in leaks}
    words = [word for word, kind in frame_texts.VALGRIND_KINDS.items() if kind in found]
    kinds = "all" if "unfreed" in found else ",".join(words)
    name = rule_name(f"leak {leaks[0].id}", leaks[0].stack)
    return rule_text(name, "Memcheck:Leak", f"match-leak-kinds: {kinds}", *lines)


def rule_name(what: str, stack: Stack) -> str:
    top = next((frame.function for frame in folded(stack) if frame.function), "unnamed code")
    return _printable(f"{what} in {names.declaration(top).qualified}")


def rule_text(*body: str) -> str:
    return "{\n" + "".join(f"   {line}\n" for line in body) + "}\n"


def frame_lines(it: Finding, describe: _Describer | None = None) -> tuple[str, ...]:
    return tuple(islice(_lines(it, describe or _describe), _MOST_LINES))


def _lines(leak: Finding, describe: _Describer) -> Iterator[str]:
    if "alloc" in leak.allocator and has_python(leak.stack):  # the interpreter calls any of them
        yield "fun:*alloc*"
    elif leak.allocator.startswith(("_Zdl", "_Zda")):  # with a size or without
        yield f"fun:{leak.allocator[:6]}*"
    elif leak.allocator:
        yield from _ALLOCATOR_LINES.get(leak.allocator, (f"fun:{leak.allocator}",))
    callee = None
    # With the allocator alone, the rule for a leak that has no stack would match every leak.
    for frame in folded(leak.stack) or (frame_texts.UNKNOWN_FRAME,):
        line, root = describe(frame)
        if callee and root:
            return
        if (
            callee
            and (wrapper := frame_texts.wrapper_of(callee))
            and not names.in_libc(frame.module)
        ):
            yield f"fun:{wrapper}"
        yield line
        if line in ("fun:main", "fun:main.*") and frame.kind != "python":
            return
        callee = frame


def _describe(frame: Frame) -> tuple[str, bool]:
    """The frame's line, and whether it is start-up code, which valgrind names its own way."""
    if frame.kind == "python":
        return _printable(f"fun:{frame.function or frame_texts.UNKNOWN}"), False
    in_libc = names.in_libc(frame.module)
    root = in_libc and names.libc_name(frame.function or "") in _THREAD_ROOTS
    function = _function_glob(frame)
    line = f"fun:{function}" if function else f"obj:{_object_glob(frame.module)}"
    return _printable(line), root or frame_texts.is_below_main(frame)


def _function_glob(frame: Frame) -> str | None:
    symbol = frame.symbol or frame.function
    if not symbol:
        return None
    if names.in_libc(frame.module):
        # Valgrind may pick another alias, and may append a version.
        return f"*{names.libc_name(symbol)}*"
    rust = _RUST.match(symbol)
    if frame.inlined:
        _, short, template = names.declaration(frame.function or symbol)
        # DWARF gives a Rust function type arguments that its symbol may lack.
        return short and short + ("*" if rust else "<*" if template else "")
    name = names.without_suffix(symbol)
    # The numbers in suffixes, and Rust's hashes, change from build to build.
    suffix = "" if name == symbol else "*" if symbol[len(name)] == "@" else ".*"
    if rust:
        name = _RUST_HASH.sub("*", name)
    elif name.startswith("_ZN"):
        name = names.STRUCTOR.sub("?", name)
    return name if name.endswith("*") else name + suffix


def _object_glob(module: str | None) -> str:
    _, slash, name = (module or frame_texts.UNKNOWN).rpartition("/")
    return ("*/" if slash else "") + re.sub(r"\.so(\.\d+)*$", ".so*", name)


def _printable(text: str) -> str:
    """A line break or an undecodable byte in a name must not damage the file."""
    return "".join(character if character.isprintable() else "*" for character in text)
