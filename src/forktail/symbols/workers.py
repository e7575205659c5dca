"""Shares the addresses of a large binary among processes, since one Python uses one core.

Run as a program, it is one of them: a marshalled request in, and a marshalled answer out.
"""

from __future__ import annotations

import gc
import marshal
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import astuple
from itertools import groupby, pairwise
from typing import IO

from forktail.symbols.binary import Binary, Problem, Rows
from forktail.symbols.elf import ElfError, ElfFile
from forktail.symbols.rows import read_rows
from forktail.symbols.search import Sources

PAGES_PER_SHARE = 64
"""Of code that has addresses in it. Fewer are read before a process has started."""
_MOST_SHARES = 8
_COMPRESSED_BYTES = 128 << 20
"""Each process inflates its own copy, and this bounds their sum."""


def _shares(elf: ElfFile, addresses: list[int]) -> list[list[int]]:
    """Neighbours stay together, since they are in the same units."""
    pages = [list(each) for _, each in groupby(addresses, lambda address: address >> 12)]
    compressed = sum(each.size for each in elf.sections if elf.is_compressed(each))
    count = min(len(os.sched_getaffinity(0)), _MOST_SHARES, len(pages) // PAGES_PER_SHARE)
    count = max(min(count, _COMPRESSED_BYTES // (compressed or 1)), 1)
    bounds = [len(pages) * number // count for number in range(count + 1)]
    return [[at for page in pages[a:b] for at in page] for a, b in pairwise(bounds)]


def _situation(sources: Sources) -> tuple[str, list[tuple[int, ...]]]:
    """A worker answers only if it is of this installation, and has found the same files."""
    return __file__, sources.identities


@contextmanager
def _worker(sources: Sources, addresses: list[int]) -> Iterator[IO[bytes] | None]:
    import subprocess  # slow to import

    places = astuple(sources.binary), sources.debug_dirs, sources.sysroot
    with ExitStack() as stack:
        try:
            request = stack.enter_context(open(os.memfd_create("forktail-addresses"), "w+b"))
            request.write(marshal.dumps((*places, _situation(sources), addresses)))
            request.seek(0)
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=request,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        except OSError:
            yield None
            return
        stack.enter_context(process)
        stack.callback(process.kill)
        yield process.stdout


def read_shared(sources: Sources, addresses: list[int]) -> tuple[Rows, dict[int, Problem]]:
    """As `read_rows`. This process does the share of one that fails."""
    elf = sources.dwarf
    own, *others = _shares(elf, addresses) if elf and sys.executable else [addresses]
    if elf and others:
        with suppress(ElfError):
            sources.shared_file(elf)  # if a server has it, it is fetched once
    with ExitStack() as stack:
        answers = [stack.enter_context(_worker(sources, share)) for share in others]
        rows, problems = read_rows(sources, own)
        for share, answer in zip(others, answers, strict=True):
            try:
                found = marshal.loads(answer.read() if answer else b"")
            except (EOFError, ValueError, TypeError):
                found = read_rows(sources, share)
            rows |= found[0]
            problems |= found[1]
    return rows, problems


def _serve() -> None:
    gc.disable()
    binary, debug_dirs, sysroot, situation, addresses = marshal.loads(sys.stdin.buffer.read())
    with closing(Sources(Binary(*binary), debug_dirs, sysroot, debuginfod=False)) as sources:
        if _situation(sources) == situation:
            sys.stdout.buffer.write(marshal.dumps(read_rows(sources, addresses)))


if __name__ == "__main__":
    _serve()
