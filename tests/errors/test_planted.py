"""A few of the generated programs that benchmarks/errors.py scores by the thousand."""

import pytest
from errors.planted.invent import invent
from errors.planted.running import build, under_forktail, under_valgrind
from heap.tallies import slowly
from support.lab import need


def is_sure_to_be_found(program):
    """A direct read needs a guard in its way. A far write may pass over the red zone."""
    if program.kind in ("double-free", "invalid-free", "mismatched-free"):
        return True
    is_near = program.kind == "use-after-free" or program.distance == 1
    return is_near and (program.writes or program.way not in ("index", "loop", "moved"))


@pytest.mark.parametrize("seed", [*range(4), *slowly(*range(4, 60))])
def test_the_mistake_is_found_and_its_twin_is_clean(lab, seed):
    need("cc", "c++")
    program = invent(seed)
    outcome = under_forktail(build(program, lab.folder))

    assert under_forktail(build(program, lab.folder, mended=True)) == "nothing"
    assert outcome in ("exact", "late") or (outcome, is_sure_to_be_found(program)) == (
        "nothing",
        False,
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_valgrind_agrees_on_which_twin_is_wrong(lab, seed):
    need("cc", "c++", "valgrind")
    planted, mended = (build(invent(seed), lab.folder, mended=it) for it in (False, True))

    assert (under_valgrind(planted), under_valgrind(mended)) == ("exact", "nothing")
