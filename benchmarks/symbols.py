"""Naming addresses in real programs, beside llvm-symbolizer."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from functools import partial

from harness import HERE, Bench, Result, main, table

from forktail.symbols import resolve

sys.path.insert(0, str(HERE.parent / "tests" / "symbols"))
import llvm_peer

_TIMED = 1000
_RESOLVE = """
import gc, sys
from forktail.symbols import Binary, resolve
gc.disable()  # as the commands do
resolve(Binary(*sys.argv[1:]), [int(line, 16) for line in open("addresses")])
"""


def _forktail(bench: Bench, python: str, path: str, *, is_cached: bool) -> Result:
    if not is_cached:
        shutil.rmtree(bench.cache, ignore_errors=True)
    return bench.run([python, "-c", _RESOLVE, path, llvm_peer.binary_at(path).build_id])


def naming(bench: Bench) -> None:
    os.environ["XDG_CACHE_HOME"] = str(bench.cache)
    rows, heading = [], ["Program", "Addresses", "Agree"]
    for name, program in llvm_peer.PROGRAMS.items():
        if missing := [it for it in (program.tool, "llvm-symbolizer") if not shutil.which(it)]:
            print(f"{name} is left out: {missing[0]} is not installed")
            continue
        path = llvm_peer.make(program, bench.folder)
        drawn = llvm_peer.draw(path, program.addresses)
        frames = resolve(llvm_peer.binary_at(path), drawn).frames
        pairs = zip(drawn, llvm_peer.llvm_calls(path, list(drawn)), strict=True)
        agreeing = sum(llvm_peer.agrees(frames[at], calls, drawn[at]) for at, calls in pairs)

        (bench.folder / "addresses").write_text("\n".join(map(hex, list(drawn)[:_TIMED])))
        peer = ["sh", "-c", f"DEBUGINFOD_URLS= {shlex.join(llvm_peer.command(path))} <addresses"]
        ways = {
            "Empty cache": partial(_forktail, bench, sys.executable, path, is_cached=False),
            "Again": partial(_forktail, bench, sys.executable, path, is_cached=True),
            "llvm-symbolizer": partial(bench.run, peer),
        }
        if bench.against:
            ways["The other"] = partial(_forktail, bench, bench.against, path, is_cached=False)
        times = bench.least_cpu(ways)
        heading[3:] = times
        figures = [f"{1000 * each:.0f} ms" for each in times.values()]
        rows.append([name, f"{len(drawn):,}", f"{agreeing / len(drawn):.3%}", *figures])
    table(f"Names, and the CPU time of a process that names {_TIMED:,}", heading, rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [naming]))
