"""What tells CPython's own code from a program's, in C and in Python."""

from __future__ import annotations

import os
from functools import lru_cache

from forktail.model.frames import Frame, Stack
from forktail.model.patterns import lazy_pattern

_INTERPRETER = lazy_pattern(
    r"/(lib|platform-)?python(\d[\d.]*[dmt]*)?(\.so[\d.]*)?( \(deleted\))?$"
)
_C_FOLDERS = "Objects/", "Python/", "Modules/", "Parser/", "Programs/", "Include/"
# Its exported functions, and the static ones through which it makes calls and runs files.
_C_FUNCTION = lazy_pattern(
    r"_?Py[A-Z_]|_TAIL_CALL_|(pymain|pyrun|pycore|pymalloc|pythread|cfunction|slot_(tp|nb|sq|mp))_"
    r"|(method|object)_vectorcall|builtin_(exec|eval|__import__|__build_class__)"
    r"|(run_mod|run_eval_code_obj|type_call|gen_send_ex2?|gen_iternext|do_call_core)($|\.)"
)
_LIBRARY = lazy_pattern(r"/lib(64)?/python\d\.\d+t?/|/python\d+t?\.zip/")
_PACKAGES = lazy_pattern(r"/(site|dist)-packages/")


@lru_cache(maxsize=1024)
def is_interpreter_file(module: str | None) -> bool:
    """Whether it is the `python` program or libpython, which hold nothing else."""
    return bool(_INTERPRETER.search(module or ""))


def is_interpreter_code(frame: Frame, sources: str | None) -> bool:
    """For a program that has CPython linked into it. What is in doubt is the program's.

    `sources` is how the paths of CPython's own files begin, if it has any.
    """
    if frame.file:
        path = os.path.normpath(frame.file)
        return sources is not None and path.startswith(tuple(sources + it for it in _C_FOLDERS))
    name = frame.function or ""
    return bool(_C_FUNCTION.match(name)) and not name.startswith("PyInit_")


@lru_cache(maxsize=4096)
def is_installed(module: str | None) -> bool:
    """Whether it is a Python file or an extension of a package that is installed."""
    return bool(_PACKAGES.search(module or ""))


@lru_cache(maxsize=4096)
def is_standard(module: str | None) -> bool:
    """Whether it is a Python file or an extension of the standard library."""
    path = module or ""
    return path.startswith("<frozen ") or (bool(_LIBRARY.search(path)) and not is_installed(path))


def short_path(file: str) -> str:
    """Of a Python file, the part that is the same wherever it is installed: `json/decoder.py`."""
    for folder in (_PACKAGES, _LIBRARY):
        if found := list(folder.finditer(file)):
            return file[found[-1].end() :]
    return "/".join(
        file.split("/")[-2 if file.endswith(("/__init__.py", "/__main__.py")) else -1 :]
    )


def is_importing(frame: Frame) -> bool:
    """Each import statement runs through half a dozen such frames."""
    return frame.kind == "python" and (frame.file or "").startswith("<frozen importlib.")


def has_python(stack: Stack) -> bool:
    return any(frame.kind == "python" for frame in stack)


def folded(stack: Stack) -> Stack:
    """As `Folding` does to the stacks of a table."""
    return tuple(it for it in stack if not it.in_interpreter) if has_python(stack) else stack
