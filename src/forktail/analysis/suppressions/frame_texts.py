"""A frame as valgrind and LeakSanitizer would see it: every text that a rule may know it by."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from enum import IntEnum, auto

from forktail.analysis.suppressions.names import declaration, in_libc, libc_name, plain
from forktail.model.frames import Frame
from forktail.model.heap import LeakKind
from forktail.symbols.demangle import function_name, with_return_type


class Field(IntEnum):
    """What a pattern is compared with."""

    FUNCTION = auto()
    LIBC_FUNCTION = auto()
    INLINED_TEMPLATE = auto()
    OBJECT = auto()
    SOURCE = auto()
    SOURCE_LINE = auto()
    SANITIZER = auto()


Text = tuple[Field, str]
LoaderNames = Mapping[str, Collection[str]]
"""By a module's path, the names under which it was loaded."""

VALGRIND_KINDS: dict[str, LeakKind] = {
    "definite": "lost",
    "indirect": "indirect",
    "possible": "possible",
    "reachable": "reachable",
}
UNKNOWN = "???"
UNKNOWN_FRAME = Frame(None, None, None, None, None)
BELOW_MAIN: Text = (Field.FUNCTION, "(below main)")
PRELOAD = "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so"
"""Stands for valgrind's own object, wherever it is installed."""

_START_UP = ("start_call_main", "start_main", "generic_start_main")

# Valgrind builds these on other allocation functions, innermost first. Which of the frames
# show depends on its version, on tail calls, and for realloc on whether the pointer was null.
_BUILT_ON = {
    "realloc": ("malloc",),
    "reallocarray": ("malloc", "realloc"),
    "posix_memalign": ("memalign",),
    "aligned_alloc": ("memalign",),
    "valloc": ("memalign",),
    "pvalloc": ("memalign",),
}
_NEW = re.compile(r"_Zn([wa])m(St11align_val_t)?(RKSt9nothrow_t)?")


def frame_texts(frame: Frame, loader_names: LoaderNames) -> Iterator[Text]:
    if frame.kind == "python":
        yield from _python_texts(frame)
        return
    for name in _function_names(frame):
        yield Field.FUNCTION, name
    if is_below_main(frame):
        yield BELOW_MAIN
    if frame.function and in_libc(frame.module):
        name = libc_name(frame.function)
        yield Field.LIBC_FUNCTION, name
        yield from ((Field.FUNCTION, prefix + name) for prefix in ("", "__"))
        yield from ((Field.SANITIZER, prefix + name) for prefix in ("", "__"))
    if frame.function and frame.inlined and (short := declaration(frame.function).short):
        yield Field.INLINED_TEMPLATE, short

    module = frame.module or UNKNOWN
    yield Field.OBJECT, module
    # /lib is a link to /usr/lib on some systems and not on others.
    if module.startswith(("/lib", "/usr/lib")):
        yield Field.OBJECT, module[4:] if module.startswith("/usr") else "/usr" + module

    for file in (frame.file, frame.file.rpartition("/")[2]) if frame.file else (UNKNOWN,):
        yield Field.SOURCE, file
        yield Field.SOURCE_LINE, f"{file}:{frame.line}"

    if (
        frame.symbol
        and ">(" in (frame.function or "")
        and (whole := with_return_type(frame.symbol))
    ):
        yield Field.SANITIZER, whole
    loaded_as = loader_names.get(module, ())
    for text in (frame.function, frame.file, frame.module or "<unknown module>", *loaded_as):
        if text:
            yield Field.SANITIZER, text


def _python_texts(frame: Frame) -> Iterator[Text]:
    """A method goes by its bare name too, which is all that 3.10 may have."""
    name, path = frame.function or UNKNOWN, frame.file or UNKNOWN
    yield from ((Field.FUNCTION, each) for each in (name, name.rpartition(".")[2]))
    yield Field.OBJECT, path
    for file in (path, path.rpartition("/")[2]):
        yield Field.SOURCE, file
        yield Field.SOURCE_LINE, f"{file}:{frame.line}"
    yield from ((Field.SANITIZER, each) for each in (name, path))


def _function_names(frame: Frame) -> Iterator[str]:
    if not (frame.function or frame.symbol):
        yield UNKNOWN
    for name in (frame.function, frame.symbol):
        if name:
            yield name
            yield plain(name)
    if frame.function:
        parts = declaration(frame.function)
        yield parts.qualified
        # Valgrind names an inlined call from DWARF, without scope or parameters.
        if frame.inlined and parts.short:
            yield parts.short + ("<>" if parts.template else "")
    if frame.inlined:
        yield "UnknownInlinedFun"


def allocator_frames(allocator: str) -> list[list[Text]]:
    """The frames that may stand above the allocator's caller, innermost first."""
    frames = [replaced_frame(name) for name in (*_BUILT_ON.get(allocator, ()), allocator)]
    shown = [allocator, f"__interceptor_{allocator}"]
    if new := _NEW.fullmatch(allocator):
        array = new[1] == "a"
        operator = "operator new[]" if array else "operator new"
        aligned = ", std::align_val_t" if new[2] else ""
        nothrow = ", std::nothrow_t const&" if new[3] else ""
        shown = [f"{operator}(unsigned long{aligned}{nothrow})"]
        on_32_bits = f"{allocator[:4]}j{allocator[5:]}"
        builtin = "__builtin_vec_new" if array else "__builtin_new"
        frames[-1] += [(Field.FUNCTION, name) for name in (*shown, operator, on_32_bits, builtin)]
    elif allocator.startswith(("_Zdl", "_Zda")):
        array = allocator[3] == "a"
        names = f"operator delete{'[]' * array}", f"__builtin_{'vec_' * array}delete"
        # The one that is told the size jumps to the one that is not.
        rest = allocator[6:].lstrip("mj")
        symbols = [f"{allocator[:6]}{size}{rest}" for size in ("", "m", "j")]
        spellings = *names, *symbols, *map(function_name, symbols)
        frames[-1] += [(Field.FUNCTION, name) for name in spellings]
    frames[-1] += [(Field.SANITIZER, text) for text in (*shown, "liblsan.so", "libasan.so")]
    return frames


def replaced_frame(function: str) -> list[Text]:
    """A frame in valgrind's own copy of `function`."""
    return [
        (Field.FUNCTION, function),
        (Field.OBJECT, PRELOAD),
        (Field.OBJECT, PRELOAD.replace("libexec", "lib")),
        (Field.SOURCE, "vg_replace_malloc.c"),
    ]


def wrapper_of(frame: Frame) -> str | None:
    """The function of its own that valgrind puts between this frame and a caller outside libc."""
    if not (frame.function and in_libc(frame.module)):
        return None
    # setenv ends in a jump to __add_to_environ, so it has no frame unless it is wrapped.
    name = libc_name(frame.function).replace("add_to_environ", "setenv")
    return name if name in ("setenv", "putenv") else None


def is_main(frame: Frame) -> bool:
    return frame.kind != "python" and plain(frame.function or "") == "main"


def is_below_main(frame: Frame) -> bool:
    name = "" if frame.kind == "python" else frame.function or ""
    return name == "_start" or (in_libc(frame.module) and libc_name(name) in _START_UP)


def is_optional(frame: Frame) -> bool:
    """Whether the frame exists only with some versions of libc, or with its debug files, or is
    one that valgrind never sees."""
    if frame.kind == "python":
        return True
    return in_libc(frame.module) and (frame.inlined or frame.function == "__libc_start_call_main")
