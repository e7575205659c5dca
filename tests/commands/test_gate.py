import json

import pytest
from support.lab import need

import forktail

GATE = ["-q", "--fail-on-leak"]


@pytest.mark.parametrize(
    ("arguments", "flags", "status"),
    [
        (["clean"], [], 0),
        (["one"], [], 23),
        (["one", "7"], [], 7),
        (["possible"], [], 0),
        (["possible"], ["--leak-kinds", "definite,possible"], 23),
        (["clean"], ["--leak-kinds", "reachable"], 23),
        (["killed"], [], 23),
        (["killed"], ["--leak-kinds", "possible"], 24),
        (["one"], ["--only", "no-such-name"], 24),
        (["workers"], ["--no-follow-fork"], 0),
    ],
)
def test_exit_status(lab, program, arguments, flags, status):
    run = lab.record(program, *arguments, flags=[*GATE, *flags])
    assert run.status == status
    assert ("--fail-on-leak" in run.stderr) == (status != 0)


def test_leaks_fail_nothing_without_the_flag(lab, program):
    run = lab.record(program, "one")
    assert (run.status, lab.forktail("leaks").returncode) == (0, 0)
    assert lab.forktail("leaks", "--fail-on-leak").returncode == 1
    assert not forktail.check_leaks(run.recording).passed


@pytest.mark.parametrize(
    "rule",
    [
        "leak:lose_one\n",
        "leak:leaks.c\n",
        "{\n known\n Memcheck:Leak\n match-leak-kinds: definite\n fun:malloc\n fun:lose_*\n}\n",
        "{\n known\n Memcheck:Leak\n ...\n obj:*/leaks\n fun:main\n}\n",
    ],
)
def test_a_suppression_passes_the_gate_and_unused_ones_are_listed(lab, program, rule):
    (lab.folder / "used.supp").write_text(rule)
    (lab.folder / "stale.supp").write_text("# fixed long ago\nleak:no_such_function\n")
    files = ["--suppressions", "used.supp", "--suppressions", "stale.supp"]

    run = lab.record(program, "one", flags=["--fail-on-leak", *files])

    assert run.status == 0
    assert "Suppressed: 1,001 B in 1 block" in run.stderr
    unused = [line for line in run.stderr.splitlines() if line.startswith("Unused")]
    assert unused == ["Unused suppression: leak:no_such_function (stale.supp:2)"]
    text = lab.forktail("leaks", *files).stdout
    assert "Nothing lost." not in text and "blocks, leave out --suppressions\n" in text
    answer = lab.json("leaks", *files)
    assert ([leak["bytes"] for leak in answer["suppressed"]], answer["leaks"]) == ([1001], [])
    assert [rule["line"] for rule in answer["unused_suppressions"]] == [2]


def test_a_file_with_many_unused_rules_is_one_line(lab, program):
    (lab.folder / "library.supp").write_text("".join(f"leak:absent_{n}\n" for n in range(88)))
    (lab.folder / "own.supp").write_text("leak:fixed\n")
    files = ["--suppressions", "library.supp", "--suppressions", "own.supp"]

    for text in (
        lab.record(program, "one", flags=files).stderr,
        lab.forktail("leaks", *files).stdout,
    ):
        assert [line for line in text.splitlines() if "nused" in line] == [
            "Unused suppression: leak:fixed (own.supp:1)",
            "88 unused suppressions in library.supp; forktail leaks --json lists them",
        ]
    assert len(lab.json("leaks", *files)["unused_suppressions"]) == 89


def test_a_rule_for_another_kind_does_not_apply(lab, program):
    rule = "{\n known\n Memcheck:Leak\n match-leak-kinds: possible\n fun:malloc\n}\n"
    (lab.folder / "rules").write_text(rule)
    assert lab.record(program, "one", flags=[*GATE, "--suppressions", "rules"]).status == 23


def test_what_hangs_off_a_suppressed_block_goes_with_it(lab, program):
    (lab.folder / "rules").write_text("leak:lose_with_child\n")
    check = forktail.check_leaks(
        lab.record(program, "all").recording, suppressions=lab.folder / "rules"
    )
    assert {(leak.kind, leak.bytes) for leak in check.suppressed} == {
        ("lost", 2002),
        ("indirect", 3003),
    }
    assert 1001 in [leak.bytes for leak in check.failing]


def test_generated_rules_cover_a_later_build_and_no_new_leak(lab, build, program):
    lab.record(program, "one")
    (lab.folder / "known.supp").write_text(lab.forktail("leaks", "--gen-suppressions").stdout)
    edited = build("commands/leaks.c", "-DEDITED")
    flags = [*GATE, "--suppressions", "known.supp"]

    assert lab.record(edited, "one", flags=flags).status == 0
    assert lab.record(edited, "all", flags=flags).status == 23


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_rules_go_both_ways_between_valgrind_and_forktail(lab, build, level):
    need("valgrind")
    program = build("commands/leaks.c", level, "-fno-builtin")
    valgrind = ["valgrind", "-q", "--leak-check=full", "--error-exitcode=9"]
    theirs = lab.run(*valgrind, "--gen-suppressions=all", "--log-file=theirs.supp", program, "all")
    assert theirs.returncode == 9

    assert lab.record(program, "all", flags=[*GATE, "--suppressions", "theirs.supp"]).status == 0
    (lab.folder / "ours.supp").write_text(lab.forktail("leaks", "--gen-suppressions").stdout)
    assert lab.run(*valgrind, "--suppressions=ours.supp", program, "all").returncode == 0


def test_ids_survive_a_rebuild_and_tell_neighbours_apart(lab, build, program):
    def ids(executable):
        return {leak.bytes: leak.id for leak in lab.record(executable, "all").leaks()}

    before = ids(program)
    assert ids(build("commands/leaks.c", "-DEDITED", "-O1", "-fno-builtin")) == before
    assert len(set(before.values())) == len(before) == 14


def test_record_can_give_its_summary_as_json(lab, program):
    run = lab.record(program, "one", flags=["--json"])
    answer = json.loads(run.stderr)
    assert (run.stdout, answer["status"], answer["passed"]) == ("", 0, False)
    assert [(leak["kind"], leak["bytes"]) for leak in answer["leaks"]] == [("lost", 1001)]
