"""Blocks that libc and known runtimes keep on purpose.

A rule tells a runtime's own blocks from those that it hands to others. It goes by files, exported
names and depth, since that is all that a stripped build has.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection
from functools import cache
from itertools import dropwhile, takewhile
from typing import NamedTuple

from forktail.model.frames import Frame, Stack
from forktail.model.heap import LeakKind

_LOADER = r"ld-(linux.*|[\d.]+)\.so.*"
_LIBC = rf"lib(c|dl|pthread|rt)(-[\d.]+)?\.so.*|ld-musl.*|{_LOADER}"
_PYTHON = r"(lib)?python3[.\d]*[dt]*(\.so.*)?"
_JAVA_LAUNCHER, _JVM = r"libjli\.so", r"libjvm\.so"
_PERL, _RUBY = r"perl[\d.]*|libperl\.so.*", r"ruby[\d.]*|libruby[-\d.]*\.so.*"
_NODE = r"node(js)?|lib(node|crypto|ssl|uv)\.so.*"
_GOBJECT, _GIO = r"lib(glib|gobject)-2\.0\.so.*", r"lib(glib|gobject|gio)-2\.0\.so.*"
_OPENMP = r"libi?omp5?\.so.*"
_RUST_WRAPPER = r"<?(alloc|core|std::(alloc|sys))::|_*r(ust|dl|g)_|__rustc::"
_RUST_THREAD = r"<?std::thread::\S*Thread>?::new|std::thread::current::init_current"


class Owner(NamedTuple):
    """The process that a leak is of."""

    program: str
    """The base name of its executable."""
    stacks: Collection[Stack]
    """Of its leaks that some rule may cover."""


class BuiltinRule(NamedTuple):
    name: str
    kinds: tuple[LeakKind, ...]
    covers: str
    reason: str
    sign: Callable[[Frame], bool]
    """True of a frame of each stack that it matches, no further out than the first outside libc."""
    matches: Callable[[Stack, Owner], bool]


@cache
def _is_file(module: str | None, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, os.path.basename(module or "")))


def _in(files: str) -> Callable[[Frame], bool]:
    return lambda frame: _is_file(frame.module, files)


def _calls(stack: Stack, pattern: str) -> bool:
    return any(re.match(pattern, frame.function or "") for frame in stack)


def _inside(stack: Stack, files: str) -> tuple[Stack, Frame | None]:
    """The innermost frames if they are in these files, perhaps below libc's, and their caller."""
    rest = tuple(dropwhile(lambda frame: _is_file(frame.module, _LIBC), stack))
    run = tuple(takewhile(lambda frame: _is_file(frame.module, files), rest))
    return run, rest[len(run)] if len(run) < len(rest) else None


def _for_itself(stack: Stack, files: str, giving: str, depth: int) -> bool:
    """Whether a runtime allocated it, and not by one of the `giving` functions for its caller.

    Those are at most `depth` frames from the allocator, which tells them where they have no name.
    """
    run, caller = _inside(stack, files)
    if not run:
        return False
    if caller and _is_file(caller.module, _LIBC):
        return True
    if run[-1].function:
        return not re.match(giving, run[-1].function)
    return sum(not frame.inlined for frame in run) > depth


def _outside_libc(stack: Stack) -> tuple[Stack, Stack]:
    """The innermost calls in libc, less those that were inlined, and the rest."""
    own = tuple(takewhile(lambda frame: _is_file(frame.module, _LIBC), stack))
    return tuple(frame for frame in own if not frame.inlined), stack[len(own) :]


def _is_environment_node(stack: Stack) -> bool:
    own, _ = _outside_libc(stack)
    return len(own) >= 2 and _calls(own[:1], "_*tsearch") and _may_be_setenv(own[1])


def _may_be_setenv(frame: Frame) -> bool:
    """setenv ends in a jump to a function that is not exported."""
    return (frame.function or "setenv").lstrip("_") in ("setenv", "putenv", "add_to_environ")


def _environment(stack: Stack, owner: Owner) -> bool:
    """A value is allocated by the same call as the node that points to it."""
    own, callers = _outside_libc(stack)
    if not own or not _may_be_setenv(own[0]):
        return _is_environment_node(stack)
    nodes = filter(_is_environment_node, owner.stacks)
    return any(_outside_libc(node)[1] == callers for node in nodes)


def _java_launcher(stack: Stack, owner: Owner) -> bool:
    return bool(_inside(stack, _JAVA_LAUNCHER)[0])


def _jvm(stack: Stack, owner: Owner) -> bool:
    giving = r"(checked_)?jni_Get(String|\w+Array)|Unsafe_(Rea|A)llocate|jvmti_|JVM_RawMonitor"
    return _for_itself(stack, _JVM, giving, depth=4)


def _perl(stack: Stack, owner: Owner) -> bool:
    giving = r"Perl_(safesys|save(shared)?s?v?pv)"
    return _is_file(owner.program, _PERL) and _for_itself(stack, _PERL, giving, depth=1)


def _ruby(stack: Stack, owner: Owner) -> bool:
    giving = r"(ruby|ruby_sized|objspace)_x|ruby_strdup|rb_gc_impl_\w+alloc"
    return _is_file(owner.program, _RUBY) and _for_itself(stack, _RUBY, giving, depth=2)


def _is_pythons(frame: Frame) -> bool:
    return frame.kind == "python" or _is_file(frame.module, _PYTHON)


def _is_importing(frame: Frame) -> bool:
    return frame.kind == "python" and "importlib._bootstrap" in (frame.file or "")


def _python_imports(stack: Stack, owner: Owner) -> bool:
    """An extension that a module's code calls may be called again, so its leaks can grow."""
    stack = _outside_libc(stack)[1]
    if not stack or not _is_pythons(stack[0]):
        return False
    native = tuple(takewhile(lambda frame: frame.kind != "python", stack))
    callers = stack[len(native) :]
    if callers and _is_importing(callers[0]):
        return True
    is_own = all(_is_pythons(frame) or _is_file(frame.module, _LIBC) for frame in native)
    return is_own and (not callers or any(map(_is_importing, callers)))


def _node_openssl(stack: Stack, owner: Owner) -> bool:
    """A generator's parts count too, since a stray word can make one `possible`, not indirect."""
    run, caller = _inside(stack, _NODE)
    return (
        _is_file(owner.program, "node(js)?")
        and bool(caller and _is_file(caller.module, _LIBC))
        and _calls(run[:1], "CRYPTO_")
        and (_calls(run[:5], "ERR_") or _calls(run, "RAND_get0_p"))
    )


def _rust_thread(stack: Stack, owner: Owner) -> bool:
    """The allocator's wrappers, which may or may not be inlined, lie above the constructor."""
    rest = tuple(dropwhile(lambda frame: _calls((frame,), _RUST_WRAPPER), stack))
    return _calls(rest[:1], _RUST_THREAD)


def _gobject_types(stack: Stack, owner: Owner) -> bool:
    run, caller = _inside(stack, _GOBJECT)
    if not any(_is_file(frame.module, r"libgobject.*") for frame in run):
        return False
    defining = r"g_type_(register_|add_interface|class_(ref|get)|default_interface_)|g_signal_new"
    if _calls(run, defining) or (caller and _is_file(caller.module, _LOADER)):
        return True
    return _calls(run[-1:], "g_param_spec_") and _calls(stack, defining)


def _gio_defaults(stack: Stack, owner: Owner) -> bool:
    return _calls(_inside(stack, _GIO)[0], r"g_\w+_get_default$")


def _openmp(stack: Stack, owner: Owner) -> bool:
    giving = r"_*(k?omp|kmpc?)_(aligned_)?(m|c|re)?alloc$"
    return _for_itself(stack, _OPENMP, giving, depth=2)


_EVERY: tuple[LeakKind, ...] = ("lost", "indirect", "possible")
_POSSIBLE: tuple[LeakKind, ...] = ("possible",)

RULES = (
    BuiltinRule(
        "glibc-environment",
        _POSSIBLE,
        "The values that setenv copies, and their tree",
        "glibc never frees them, and keeps a node's colour in its pointer",
        _in(_LIBC),
        _environment,
    ),
    BuiltinRule(
        "java-launcher",
        _EVERY,
        "What libjli.so allocates",
        "It copies the arguments once, and never frees them",
        _in(_JAVA_LAUNCHER),
        _java_launcher,
    ),
    BuiltinRule(
        "jvm",
        _EVERY,
        "What libjvm.so allocates, except for JNI's copies of strings and arrays, JVMTI and Unsafe",
        "HotSpot never takes itself down, and keeps pointers aligned, tagged and inside code",
        _in(_JVM),
        _jvm,
    ),
    BuiltinRule(
        "perl",
        _EVERY,
        "What the perl command's interpreter allocates, except by a module's own Newx or savepv",
        "It abandons the interpreter at exit",
        _in(_PERL),
        _perl,
    ),
    BuiltinRule(
        "ruby",
        _EVERY,
        "What the ruby command's interpreter allocates, except by an extension's own xmalloc",
        "It abandons the interpreter at exit",
        _in(_RUBY),
        _ruby,
    ),
    BuiltinRule(
        "python-imports",
        _EVERY,
        "Objects that Python makes as it starts or imports, or as an extension sets itself up",
        "Many modules keep a reference too many to what they make once",
        _is_pythons,
        _python_imports,
    ),
    BuiltinRule(
        "node-openssl",
        _EVERY,
        "OpenSSL's error queue and random generators of node's own threads",
        "At exit OpenSSL is shut down before those threads end",
        _in(_NODE),
        _node_openssl,
    ),
    BuiltinRule(
        "rust-thread",
        _POSSIBLE,
        "The handle of a Rust thread; only in a program that has symbols",
        "The standard library points past its reference counts",
        lambda frame: _calls((frame,), f"{_RUST_WRAPPER}|{_RUST_THREAD}"),
        _rust_thread,
    ),
    BuiltinRule(
        "gobject-types",
        _POSSIBLE,
        "GObject's types, classes, signals and properties, but no instances",
        "They last as long as the process, and begin after their private data",
        _in(_GOBJECT),
        _gobject_types,
    ),
    BuiltinRule(
        "gio-defaults",
        _POSSIBLE,
        "The objects that GIO makes in g_vfs_get_default and the like",
        "There is one of each, and it begins after its private data",
        _in(_GIO),
        _gio_defaults,
    ),
    BuiltinRule(
        "llvm-openmp",
        _POSSIBLE,
        "What libomp.so allocates, except by omp_alloc and the like",
        "It aligns its teams and threads within their blocks",
        _in(_OPENMP),
        _openmp,
    ),
)


def signs_after(so_far: frozenset[int], frame: Frame) -> frozenset[int]:
    """On the way down a stack, the indexes of the rules that might match if it ended here."""
    own = frozenset(index for index, rule in enumerate(RULES) if rule.sign(frame))
    return so_far | own if _is_file(frame.module, _LIBC) else own


def rule_for(kind: LeakKind, stack: Stack, owner: Owner) -> BuiltinRule | None:
    return next((it for it in RULES if kind in it.kinds and it.matches(stack, owner)), None)
