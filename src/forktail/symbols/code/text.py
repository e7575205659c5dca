"""The code of one recorded binary. It is read only from a file that is known to be that build."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

from forktail.model.instructions import CodeProblem
from forktail.symbols.binary import Binary
from forktail.symbols.code.bounds import extents_at
from forktail.symbols.code.decoding import Decoded
from forktail.symbols.code.modes import MACHINES, Modes
from forktail.symbols.code.targets import reference_names
from forktail.symbols.elf import SHT_NOBITS, Elf, ElfError
from forktail.symbols.search import Sources
from forktail.symbols.symtab import Extent

_SHF_EXECINSTR = 4
_LARGEST_FUNCTION = 4 << 20


class NoCode(Exception):
    def __init__(self, problem: CodeProblem) -> None:
        self.problem = problem


def _has_code(elf: Elf) -> bool:
    """A debug file keeps the headers of the sections that it leaves out."""
    types = {each.type for each in elf.sections if each.flags & _SHF_EXECINSTR and each.size}
    return SHT_NOBITS not in types


def _own_vdso(build_id: str) -> Elf | None:
    """It is in no file, but each process of a kernel has the same."""
    with suppress(OSError, ElfError, StopIteration), open("/proc/self/maps", "rb") as maps:
        line = next(line for line in maps if line.endswith(b" [vdso]\n"))
        begin, end = (int(each, 16) for each in line.split()[0].split(b"-"))
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            memory.seek(begin)
            elf = Elf.from_bytes(memory.read(end - begin))
        return elf if build_id and elf.build_id == build_id else None
    return None


class Text:
    """Raises NoCode, and so may its methods."""

    def __init__(self, binary: Binary, sources: Sources) -> None:
        self._files: list[Elf] = list(sources.files)
        if "vdso" in binary.path and not self._files:
            self._files += filter(None, [_own_vdso(binary.build_id)])
        if not (binary.build_id or binary.mtime_ns or binary.copy):  # any file would pass for it
            raise NoCode("mismatch" if self._files else "missing")
        elf = next(filter(_has_code, self._files), None)
        if not (elf := elf or next(filter(_has_code, sources.other_copies()), None)):
            raise NoCode(
                "mismatch" if sources.saw_mismatch else "debug-only" if self._files else "missing"
            )
        if elf not in self._files:
            self._files.insert(0, elf)
        if elf.machine not in MACHINES or elf.order != "<":
            raise NoCode("other-machine")
        if not find_spec("capstone"):
            raise NoCode("no-capstone")
        self._elf = elf
        self._modes = Modes(self._files)

    def extents_at(self, addresses: Sequence[int]) -> dict[int, Extent]:
        return extents_at(self._files, self._elf, addresses)

    def decode(self, extent: Extent) -> list[Decoded]:
        try:
            offset = self._elf.file_offset(extent.start)
            code = self._elf.read(offset, min(extent.size, _LARGEST_FUNCTION))
        except ElfError:
            raise NoCode("unreadable") from None
        return list(self._modes.decode(code, extent.start))

    def reference_names(self, decoded: Sequence[Decoded]) -> dict[int, str]:
        return reference_names(self._files, self._elf, decoded)
