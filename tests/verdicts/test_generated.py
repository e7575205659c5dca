"""Verdicts on generated programs, against the truth that the generator's model gives.

To see one again: benchmarks/verdicts.py --tools forktail --seeds SEED --keep FOLDER --mistakes
"""

import pytest
from verdicts.generator.building import LIBRARIES, build_program
from verdicts.generator.invent import invent
from verdicts.generator.recording import under_forktail
from verdicts.generator.scoring import Finding, Report, score
from verdicts.generator.writer import write

QUICK = range(48)
SLOW = range(48, 300)
# Old pointers in living frames hide some leaks, and which ones depends on libc and the compiler.
LEAST_FOUND = 0.8


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("seeds", "memcheck"),
    [
        pytest.param(QUICK, False, id="dozens"),
        pytest.param(SLOW, False, id="hundreds", marks=pytest.mark.slow),
        pytest.param(QUICK, True, id="memcheck", marks=pytest.mark.slow),
    ],
)
def test_verdicts_follow_the_model(lab, build, seeds, memcheck):
    for library in LIBRARIES.values():
        build.need(f"-l:{library}")
    programs = [invent(seed) for seed in seeds]
    batch = [build_program(program, lab.folder, build) for program in programs]

    reports = under_forktail(batch, lab.folder, memcheck=memcheck)
    result = score(zip(programs, reports, strict=True))

    excused = ("missed", "leaking program passed")
    assert [str(each) for each in result.mistakes if each.what not in excused] == []
    assert [str(each) for each in result.of("missed") if not each.has_frames] == []
    assert result.counts["found with no frames"] > len(seeds) / 2
    assert result.counts["found"] >= LEAST_FOUND * result.counts["leaked"]


def test_the_quick_seeds_have_some_of_everything():
    programs = [invent(seed) for seed in QUICK]
    text = "".join(map(write, programs))
    images = [image for program in programs for image in program.images]
    calls = ["in_child", "close_plugin", "plugin.set", "SPIN", "await_parked", "await_gone", "join"]
    calls += ["pthread_setspecific", "realloc", "calloc", "aligned", "strdup"]

    assert len({(program.allocator, program.level) for program in programs}) == 8
    assert {program.leaks for program in programs} == {True, False}
    assert {image.ending for image in images} == {"return", "exit", "_exit", "exec"}
    assert [call for call in calls if f"{call}(" not in text] == []


def test_each_kind_of_wrong_report_is_scored():
    program = next(p for p in map(invent, QUICK) if p.leaks and len(p.images) == 1)
    lost = [Finding(7, "lost", each.block.size, "") for each in program.truths if each.leaked]
    live = next(each.block.size for each in program.truths if each.by_start)

    def mistakes(*findings):
        return [each.what for each in score([(program, Report({0: 7}, list(findings)))]).mistakes]

    assert mistakes(*lost) == []
    assert mistakes() == ["missed"] * len(lost) + ["leaking program passed"]
    assert mistakes(*lost, Finding(7, "indirect", live, "")) == ["false lost"]
    assert mistakes(*lost, Finding(7, "possible", live, "")) == ["false possible"]
    assert mistakes(*lost, Finding(7, "lost", live, "ld-linux.so.2")) == ["foreign lost"]


def test_the_keys_in_jemallocs_cache_are_no_pointers(lab, build):
    build.need("-l:libjemalloc.so.2")
    run = lab.record(build("verdicts/gigabyte.c", "-Wl,--no-as-needed", "-l:libjemalloc.so.2"))
    assert [(it.kind, it.bytes) for it in run.recording.leaks() if it.bytes >> 30] == [
        ("lost", 1200 << 20)
    ]
    assert run.sizes("lost") == {1200 << 20: 1, 20001: 1} and 2 * 20002 in run.sizes("reachable")
