"""Choosing what is recorded."""

import shutil

import pytest
from processes.tools import outline, owners
from support.lab import FORKTAIL

import forktail

FAMILY = "leak 101 fork [ leak 102 ] system [ leak 103 ] spawn [ leak 104 ] exec execv leak 105"


@pytest.mark.parametrize(
    ("flag", "sizes"), [("--no-follow-fork", [101, 105]), ("--no-follow-exec", [101, 102])]
)
def test_not_following(lab, steps, witness, flag, sizes):
    run = lab.record(*steps(FAMILY), flags=["-q", flag], env=witness)

    assert (run.status, run.stderr, run.gap_codes()) == (0, "", [])
    assert sorted(owners(run)) == sizes
    assert outline(run)[0] == "steps exec"


@pytest.mark.parametrize(
    ("flags", "sizes"),
    [
        (["--only", "oth*"], [102, 103]),
        (["--skip", "other"], [101, 104]),
        (["--only", "steps", "--only", "other", "--skip", "*/other"], [101, 104]),
        (["--only", "p1"], [101]),
    ],
)
def test_selectors(lab, steps, program, flags, sizes):
    shutil.copy(program, lab.folder / "other")
    script = f"leak 101 spawn-other [ ./other leak 102 fork [ leak 103 ] exec other {program} "
    run = lab.record(*steps(f"{script} leak 104 ]"), flags=["-q", *flags])

    assert (sorted(owners(run)), run.gap_codes()) == (sizes, [])
    assert len(run.recording.tree()) == 5


@pytest.mark.parametrize(("flag", "sizes"), [("--only", [102, 103]), ("--skip", [101, 104])])
def test_a_name_taken_later(lab, steps, witness, flag, sizes):
    script = "leak 101 fork [ prctl worker leak 102 fork [ leak 103 ] ] fork [ leak 104 ]"
    run = lab.record(*steps(script), flags=["-q", flag, "worker"], env=witness)

    assert (sorted(owners(run, "lost")), run.gap_codes()) == (sizes, [])


def test_allocations_before_the_selected_name_are_a_gap(lab, steps):
    run = lab.record(*steps("leak 101 prctl worker leak 102"), flags=["-q", "--only", "worker"])

    assert run.sizes("lost", "unfreed") == {102: 1}
    assert run.gap_codes() == ["late-start"]


def test_forktail_inside_forktail(lab, steps, witness):
    inner = [
        FORKTAIL,
        "record",
        "--heap",
        "-q",
        "-o",
        "inner",
        "--",
        *steps("leak 101 spawn [ leak 102 ]"),
    ]
    run = lab.record(*inner, env=witness)

    assert (run.status, run.stderr) == (0, "")
    recording = forktail.open(lab.folder / "inner")
    assert sorted(leak.bytes for leak in recording.leaks(kinds=["lost"])) == [101, 102]
    assert [gap.code for gap in recording.gaps() if gap.code != "no-perf"] == []
    assert run.gap_codes("steps") == ["other-recording"]
