"""100,000 addresses in real programs get the frames that llvm-symbolizer gives."""

from dataclasses import replace

import pytest
from support.lab import need
from symbols import llvm_peer

from forktail.symbols import resolve


@pytest.mark.slow
@pytest.mark.parametrize("name", llvm_peer.PROGRAMS)
def test_function_file_line_and_inlined_calls(tmp_path, name):
    program = llvm_peer.PROGRAMS[name]
    need(program.tool, "llvm-symbolizer", "nm")
    path = llvm_peer.make(program, tmp_path)
    drawn = llvm_peer.draw(path, program.addresses)
    found = resolve(llvm_peer.binary_at(path), drawn)
    theirs = dict(zip(drawn, llvm_peer.llvm_calls(path, list(drawn)), strict=True))

    def differing(change=lambda frame: frame):
        chains = {at: list(map(change, found.frames[at])) for at in drawn}
        return [at for at in drawn if not llvm_peer.agrees(chains[at], theirs[at], drawn[at])]

    assert found.problem is None
    assert sum(len(calls) > 1 for calls in theirs.values()) > program.addresses / 10
    assert len(wrong := differing()) <= program.addresses / 1000, (
        found.frames[wrong[0]],
        theirs[wrong[0]],
    )
    misnamed = differing(lambda frame: replace(frame, function="other()", symbol=None))
    assert len(misnamed) == program.addresses, "the comparison tells names apart"
