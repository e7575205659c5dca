"""--fail-on-error, and what a crash does to --fail-on-leak."""

import pytest
from support.stories import misuse, stories

import forktail

ERRORS, LEAKS = "--fail-on-error", "--fail-on-leak"


@pytest.mark.parametrize(
    ("arguments", "flags", "status"),
    [
        ("leak", [ERRORS], 0),
        ("survive", [ERRORS, LEAKS], 0),
        ("null", [], 0),
        ("null", [ERRORS], 25),
        ("twice", [ERRORS], 25),
        ("blocked", [ERRORS], 25),
        ("null", [ERRORS, "--skip", "*"], 25),
        ("leak", [ERRORS, "--only", "no-such-name"], 24),
        ("leak null", [ERRORS, LEAKS], 25),
        ("leak", [ERRORS, LEAKS], 23),
        ("leak null", [LEAKS], 23),
        ("null", [LEAKS], 24),
        ("null no-such-story", [ERRORS], 25),
        ("leak no-such-story", [ERRORS, LEAKS], 2),
    ],
)
def test_exit_status(lab, build, arguments, flags, status):
    run = lab.record(stories(build), *arguments.split(), flags=["-q", *flags])
    assert run.status == status, run.stderr
    assert ("forktail: --fail-on-" in run.stderr) == (status != 0)


def test_an_error_that_ends_nothing_fails_it_too(lab, build):
    run = lab.record(misuse(build), flags=["-q", ERRORS])
    assert (run.status, run.recording.status) == (25, 0)
    assert "1 heap error: Mismatched free: delete of" in run.stderr
    assert lab.forktail("errors", ERRORS).returncode == 1
    assert lab.forktail("errors").returncode == 0
    assert [error.count for error in forktail.check_errors(run.recording).errors] == [3]


def test_a_process_without_an_agent_is_unchecked_and_a_leak_comes_first(lab, build):
    build.need("-static")
    script = f"{stories(build, '-static')}; {stories(build)} leak"
    run = lab.record("sh", "-c", script, flags=["-q", ERRORS])
    assert run.status == 24 and "statically linked" in run.stderr
    assert lab.record("sh", "-c", script, flags=["-q", ERRORS, LEAKS]).status == 23


def test_a_kill_hides_leaks_but_no_bad_free(lab):
    run = lab.record("sh", "-c", "sh -c 'kill -KILL $$'; true", flags=["-q", ERRORS])
    assert (run.status, run.gap_codes()) == (0, ["killed"])


def test_a_crashed_process_has_verdicts_but_does_not_pass_for_finished(lab, build):
    run = lab.record(stories(build), "null", flags=[LEAKS])
    assert (run.status, run.gap_codes()) == (24, [])
    assert "Nothing lost, but 1 process crashed and did not finish." in run.stderr
    document = lab.json("leaks")
    assert (document["crashed"], document["passed"]) == (["p2"], False)
    assert forktail.check_leaks(run.recording, process="p1").passed


def test_a_crash_that_is_meant_passes_both(lab, build):
    (lab.folder / "meant.supp").write_text("{\n death test\n Forktail:Crash\n fun:null\n}\n")
    flags = ["-q", ERRORS, LEAKS, "--suppressions", "meant.supp"]
    assert lab.record(stories(build), "null", flags=flags).status == 0
    assert lab.record(stories(build), "null", "twins", flags=flags).status == 25


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--cpu"], "--fail-on-error needs --heap"),
        (["--heap-sample", "4K"], "--fail-on-error needs every block"),
        (["--background"], "run forktail errors --fail-on-error afterwards"),
        (["--to", "127.0.0.1:9"], "give --fail-on-error to forktail errors"),
    ],
)
def test_a_gate_that_could_never_pass_is_refused_before_the_run(lab, flags, words):
    done = lab.forktail("record", ERRORS, *flags, "--", "touch", "ran")
    assert done.returncode == 125 and words in done.stderr
    assert not list(lab.folder.iterdir())
