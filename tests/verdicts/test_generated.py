"""Verdicts on generated programs, against the truth that the generator's model gives."""

import pytest
from verdicts.generator.building import LIBRARIES, build_program
from verdicts.generator.invent import invent
from verdicts.generator.recording import under_forktail
from verdicts.generator.scoring import score


def scored(lab, build, seeds):
    for library in LIBRARIES.values():
        build.need(f"-l:{library}")
    programs = [invent(seed) for seed in seeds]
    batch = [build_program(program, lab.folder, build) for program in programs]
    return score(zip(programs, under_forktail(batch, lab.folder), strict=True))


@pytest.mark.parametrize("seeds", [range(36), pytest.param(range(36, 300), marks=pytest.mark.slow)])
def test_no_live_block_is_called_lost(lab, build, seeds):
    result = scored(lab, build, seeds)

    assert list(map(str, result.of("trouble", "false lost", "foreign lost"))) == []
