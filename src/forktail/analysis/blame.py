"""Which frame of a stack a user would fix, and which leaks are the same one."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from forktail.model.frames import Frame, Stack, down_to_entry
from forktail.model.heap import LEAK_KINDS, Leak, LeakKind

_SYSTEM_SOURCE = re.compile(
    r"^/(usr/(local/)?(include|lib|src/debug)|rustc)/|/\.(cargo|rustup)/|/include/c\+\+/"
)
_RUNTIME = re.compile(r"/(ld-[^/]*|lib(c|m|dl|pthread|gcc_s|stdc\+\+|c\+\+|c\+\+abi))[.-][^/]*$")
_LOADER = re.compile(r"/ld-[^/]*$")
# xmalloc, g_strdup, sqlite3Malloc, zrealloc_usable, ngx_alloc: they leak only on somebody's behalf.
_WRAPPER = re.compile(
    r"(m|c|re)alloc|(^|_|::)alloc$|strn?dup|memdup|^(__rust|__rdl|std::|alloc::|core::)",
    re.IGNORECASE,
)


def is_own_source(frame: Frame) -> bool:
    file = frame.file or ""
    return bool(frame.line) and not _SYSTEM_SOURCE.search(file) and not _is_runtime(frame.module)


@lru_cache(maxsize=1024)
def _is_runtime(module: str | None) -> bool:
    return bool(_RUNTIME.search(module or ""))


def suspicion(frame: Frame) -> int:
    """From 0 to 4: the user's own source before a library, and in each, a wrapper last."""
    rank = 4 if is_own_source(frame) else 0 if _is_runtime(frame.module) else 2
    return rank - bool(rank and _WRAPPER.search((frame.function or "").partition("(")[0]))


def blamed(stack: Stack) -> int:
    """The innermost frame that is the user's own code and more than a wrapper, as far as any is."""
    culprit = highest = 0
    for index, frame in enumerate(down_to_entry(stack)[:64]):
        if (rank := suspicion(frame)) > highest:
            culprit, highest = index, rank
        if highest == 4:
            break
    return culprit


@dataclass(frozen=True, slots=True)
class LeakGroup:
    leaks: list[Leak]
    """The one that best stands for the group comes first."""

    @property
    def bytes(self) -> int:
        return sum(leak.bytes for leak in self.leaks)

    @property
    def blocks(self) -> int:
        return sum(leak.blocks for leak in self.leaks)

    @property
    def processes(self) -> list[str]:
        return sorted({leak.process for leak in self.leaks}, key=lambda id: int(id[1:]))

    def bytes_by_kind(self) -> dict[LeakKind, int]:
        kinds = [kind for kind in LEAK_KINDS if any(leak.kind == kind for leak in self.leaks)]
        return {kind: sum(each.bytes for each in self.leaks if each.kind == kind) for kind in kinds}


def _place(frames: Stack) -> Hashable:
    """The same source line in two executables is one place."""
    return tuple((f.function, f.file, f.line) if f.line else (f.module, f.offset) for f in frames)


def _line(stack: Stack) -> Hashable:
    index = blamed(stack)
    if stack and stack[index].line:
        return _place(stack[index : index + 1])
    return _place(stack[: index + 3])  # without source, a nameless wrapper cannot be told


def group_by_stack(leaks: Iterable[Leak]) -> list[LeakGroup]:
    return _group([(leak, leak) for leak in leaks], lambda stack: _place(down_to_entry(stack)))


def group_by_line(leaks: Sequence[Leak]) -> list[LeakGroup]:
    """The lines to fix. Indirect blocks count towards the one lost block that they hang off, and
    the thread tables that the loader holds by their middle are nobody's to fix."""
    lost = {(leak.process, leak.id): leak for leak in leaks if leak.kind == "lost"}
    pairs = []
    for leak in leaks:
        holder = lost.get((leak.process, leak.held_by[0])) if len(leak.held_by) == 1 else None
        is_loaders = leak.stack and _LOADER.search(leak.stack[0].module or "")
        if leak.kind != "possible" or not is_loaders:
            pairs.append((holder or leak, leak))
    return _group(pairs, _line)


def _group(pairs: list[tuple[Leak, Leak]], key: Callable[[Stack], Hashable]) -> list[LeakGroup]:
    """Groups the second of each pair by the first. Certain leaks come before doubtful ones."""
    rank = {"lost": 0, "indirect": 0, "possible": 1, "unfreed": 2, "reachable": 3}
    keys: dict[int, Hashable] = {}  # workers share their stack objects
    groups: dict[Hashable, list[Leak]] = {}
    for cause, leak in sorted(pairs, key=lambda pair: (pair[1].kind != "lost", -pair[1].bytes)):
        if id(cause.stack) not in keys:
            keys[id(cause.stack)] = key(cause.stack)
        groups.setdefault((rank[leak.kind], keys[id(cause.stack)]), []).append(leak)
    return sorted(map(LeakGroup, groups.values()), key=lambda g: (rank[g.leaks[0].kind], -g.bytes))
