"""Finding the files that describe a binary, and refusing those that describe another."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain

from forktail.installation import debuginfod_files
from forktail.symbols.binary import Binary, Problem
from forktail.symbols.elf import ElfError, ElfFile, file_identity

SYSTEM_DEBUG_DIR = "/usr/lib/debug"
MAX_WALK_ENTRIES = 20_000


class Sources:
    """The open files that belong to one binary. The search ends at the first with DWARF."""

    def __init__(
        self, binary: Binary, debug_dirs: Sequence[str], sysroot: str | None, debuginfod: bool
    ) -> None:
        self.files: list[ElfFile] = []
        self.refusal = ""
        """Why the servers gave no debug file, if they were asked."""
        self._others: list[ElfFile] = []
        self._asks_servers = debuginfod
        self._by_name: dict[str, dict[str, list[str]]] = {}
        self.binary = binary
        self._build_id = binary.build_id.lower()
        self.sysroot = os.fspath(sysroot) if sysroot else None
        self.debug_dirs = [os.fspath(folder) for folder in debug_dirs]
        self._roots = [*self.debug_dirs, *self._places(SYSTEM_DEBUG_DIR)]
        self._refusals: set[Problem] = set()
        self._find_binary()
        if self.dwarf is None and not self._has_only_its_copy:
            self._find_debug_file()

    @property
    def _has_only_its_copy(self) -> bool:
        return self.binary.is_elsewhere and not self._build_id

    @property
    def dwarf(self) -> ElfFile | None:
        return next((elf for elf in self.files if elf.has_dwarf), None)

    @property
    def identities(self) -> list[tuple[int, ...]]:
        return [file_identity(elf.status) for elf in self.files]

    @property
    def problem(self) -> Problem | None:
        if self.files:
            return None
        if self._has_only_its_copy:
            return "no-build-id"
        return min(self._refusals, default="missing")  # "mismatch" says more than "unreadable".

    @property
    def saw_mismatch(self) -> bool:
        return "mismatch" in self._refusals

    def other_copies(self) -> Iterator[ElfFile]:
        """Files with the binary's build id, which the search may have stopped short of."""
        roots = [*self.debug_dirs, *filter(None, [self.sysroot])] if self._build_id else []
        paths = chain(
            self._by_build_id(self._build_id) if self._build_id else (),
            (path for root in roots for path in _with_build_id(root, self._build_id)),
        )
        return (elf for elf in self._opened(paths) if elf.build_id == self._build_id)

    def close(self) -> None:
        for files in (self.files, self._others):
            while files:
                files.pop().close()

    def shared_file(self, elf: ElfFile) -> ElfFile | None:
        """The one that dwz has moved part of `elf`'s DWARF to."""
        path, id = elf.shared_link() or ("", "")
        if not id:
            return None
        homes = {os.path.dirname(each) for each in (elf.path, os.path.realpath(elf.path))}
        near = [os.path.join(home, it) for home in homes for it in (path, os.path.basename(path))]
        in_tree = path.partition(f"{SYSTEM_DEBUG_DIR}/")[2] or os.path.basename(path)
        paths = chain(
            near,
            self._places(path) if os.path.isabs(path) else (),
            (os.path.join(root, in_tree) for root in self.debug_dirs),
            self._by_build_id(id),
            (found for root in self.debug_dirs for found in _with_build_id(root, id)),
            self._fetched(id),
        )
        for other in self._opened(paths):
            with suppress(ElfError):
                # The standard's form has its id where a binary has its link.
                own_path, own_id = other.shared_link() or ("", other.build_id)
                if own_id == id and not own_path:
                    return other
        return None

    def packages(self) -> Iterator[ElfFile]:
        """The .dwp files that may be this binary's. The id of each unit tells."""
        names = [*self._places(self.binary.path), *(elf.path for elf in self.files)]
        names += self._in_debug_dirs(os.path.basename(self.binary.path))
        names += (_below(root, self.binary.path) for root in self._places(SYSTEM_DEBUG_DIR))
        return self._opened(f"{name}.dwp" for name in dict.fromkeys(names))

    def split_paths(self, folder: str, name: str) -> Iterator[str]:
        """Where a .dwo file may be, which was `name` when the compiler ran in `folder`."""
        yield from self._places(os.path.join(folder, name))
        for home in (*(os.path.dirname(elf.path) for elf in self.files), *self.debug_dirs):
            yield from (_below(home, name), os.path.join(home, os.path.basename(name)))
        for root in self.debug_dirs:
            yield from self._walked(root).get(os.path.basename(name), ())

    def _walked(self, root: str) -> dict[str, list[str]]:
        if root not in self._by_name:
            found = self._by_name[root] = {}
            for path, _ in _walk(root):
                found.setdefault(os.path.basename(path), []).append(path)
        return self._by_name[root]

    def _opened(self, paths: Iterable[str]) -> Iterator[ElfFile]:
        for path in paths:
            with suppress(OSError, ElfError):
                self._others.append(ElfFile(path))
                yield self._others[-1]

    def _by_build_id(self, id: str) -> Iterator[str]:
        for root in self._roots:
            stem = os.path.join(root, ".build-id", id[:2], id[2:])
            yield from (f"{stem}.debug", stem)
        yield from debuginfod_files(id)

    def _fetched(self, id: str) -> Iterator[str]:
        if self._asks_servers:
            from forktail.symbols.debuginfod import NotFetched, fetch

            try:
                yield fetch(id)
            except NotFetched as error:
                self.refusal = str(error)

    def _places(self, path: str) -> list[str]:
        """Where a path of the recorded machine may be on this one."""
        if not self.sysroot:
            return [path]
        mirrored = _below(self.sysroot, path)
        # This machine's own file is worth a look only if a build id can vouch for it.
        return [mirrored, path] if self._build_id else [mirrored]

    def _find_binary(self) -> None:
        binary = self.binary
        paths = [binary.copy] if binary.copy else []
        if not self._has_only_its_copy:
            paths += self._places(binary.path)
            if self._build_id or binary.size or binary.mtime_ns:
                paths += self._in_debug_dirs(os.path.basename(binary.path))
        for path in paths:
            elf = self._open(path)
            if elf is None:
                continue
            if self._build_id or self._is_unchanged(elf, is_copy=path == binary.copy):
                self.files.append(elf)
                return
            self._refusals.add("mismatch")
            elf.close()

    def _is_unchanged(self, elf: ElfFile, is_copy: bool) -> bool:
        same_time = is_copy or self.binary.mtime_ns in (0, elf.status.st_mtime_ns)
        return same_time and self.binary.size in (0, elf.size)

    def _find_debug_file(self) -> None:
        link = self.files[0].debug_link() if self.files else None
        if not self._build_id and link is None:
            return  # Nothing could show that a debug file is this binary's.
        seen = set(self.identities)
        for path in self._debug_paths(link[0] if link else None):
            elf = self._open(path)
            if elf is None:
                continue
            identity = file_identity(elf.status)
            if identity in seen or not (self._build_id or (link and _has_crc(elf, link[1]))):
                elf.close()
                continue
            seen.add(identity)
            self.files.append(elf)
            if elf.has_dwarf:
                return

    def _debug_paths(self, link_name: str | None) -> Iterator[str]:
        folder, name = os.path.split(self.binary.path)
        if self._build_id:
            yield from self._by_build_id(self._build_id)
        # The link is lost with the binary, so the usual name is tried as well.
        for debug_name in filter(None, (link_name, name + ".debug")):
            for place in self._places(folder):
                yield os.path.join(place, debug_name)
                yield os.path.join(place, ".debug", debug_name)
            for root in self._places(SYSTEM_DEBUG_DIR):
                yield _below(root, os.path.join(folder, debug_name))
            yield from self._in_debug_dirs(debug_name)
        yield from self._in_debug_dirs(name)
        if self._build_id:
            for root in self.debug_dirs:
                yield from _with_build_id(root, self._build_id)
            if self.sysroot and not self.files:  # a toolchain's may be laid out otherwise
                yield from _with_build_id(self.sysroot, self._build_id)
            yield from self._fetched(self._build_id)

    def _in_debug_dirs(self, name: str) -> Iterator[str]:
        for root in self.debug_dirs:
            yield os.path.join(root, name)
            yield _below(root, os.path.join(os.path.dirname(self.binary.path), name))

    def _open(self, path: str) -> ElfFile | None:
        """The only way in: no file gets past without the recorded build id, or lack of one."""
        try:
            elf = ElfFile(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ElfError):
            self._refuse(path, "unreadable")
            return None
        with suppress(ElfError):
            if elf.build_id == self._build_id or not (self._build_id or elf.loaded_build_id):
                return elf
        self._refuse(path, "mismatch")
        elf.close()
        return None

    def _refuse(self, path: str, problem: Problem) -> None:
        """That this machine's libc is not a device's is no news."""
        given = filter(None, (self.binary.copy, self.sysroot, *self.debug_dirs))
        if not self.binary.is_elsewhere or path.startswith(tuple(given)):
            self._refusals.add(problem)


def _below(root: str, path: str) -> str:
    return os.path.join(root, path.lstrip("/"))


def _has_crc(elf: ElfFile, crc: int) -> bool:
    try:
        return elf.crc32() == crc
    except ElfError:
        return False


def _with_build_id(root: str, id: str) -> Iterator[str]:
    return (path for path, identity in _walk(root) if _build_id_of(path, identity) == id)


def _walk(root: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The files below `root`, shallowest first, without following links to folders."""
    folders = deque([root])
    budget = MAX_WALK_ENTRIES
    while folders:
        with suppress(OSError, ValueError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                budget -= 1
                if budget < 0:
                    return
                with suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif entry.is_file():
                        yield entry.path, file_identity(entry.stat())


@lru_cache(maxsize=4 * MAX_WALK_ENTRIES)
def _build_id_of(path: str, identity: tuple[int, ...]) -> str:
    """Remembered, because every binary of a recording walks the same folders."""
    try:
        with closing(ElfFile(path)) as elf:
            return elf.build_id
    except (OSError, ElfError):
        return ""
