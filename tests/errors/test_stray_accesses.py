"""How the findings of --memcheck are shown, gated and suppressed."""

import re

import pytest
from support.commands import answer, printed
from support.lab import need
from support.stories import line, own, stories

import forktail

MEMCHECK = ["-q", "--memcheck"]


def test_a_stray_read_leads_to_its_line_and_to_its_block(lab, build):
    run = lab.record(stories(build), "overread", "after_free:2", flags=MEMCHECK)
    text = re.sub(r"\S*/stories", "stories", printed("errors", run.path))
    overflow, after_free = text.split("\n\n")[:2]
    assert re.match(r"Overflow: read .* past the end of a block of 48 bytes", overflow)
    assert f"{line('overread')} | number = strlen(text);" in overflow
    assert f"allocated at\n    overread  stories.c:{line('short text')}" in overflow
    assert after_free.startswith("Use after free: read at offset 8 of a freed block of 64 bytes")
    assert "in 2 processes" in after_free and "The block was freed at" in after_free
    assert "noticed" not in text


def test_a_write_that_was_noticed_later_says_so_and_points_to_the_block(lab, build):
    run = lab.record(stories(build), "scribble:3", flags=["--memcheck"])
    (error,) = run.recording.errors()
    assert (error.kind, error.count, error.noticed) == ("overflow", 3, "at-scan")
    assert own(error.allocated_stack) == ("scribble", line("scribbled on"))
    assert "Overflow: write just past the end of a block of 41 bytes" in run.stderr
    assert re.search(rf"allocated by scribble at \S*:{line('scribbled on')} ", run.stderr)
    assert "It was only noticed by a scan" in printed("errors", run.path)


def test_a_sound_run_says_how_much_was_guarded(lab, build):
    run = lab.record(stories(build), "leak", flags=["--memcheck", "--fail-on-error"])
    guarding = answer("errors", run.path)["guarding"]
    assert run.status == 0 and 0 < guarding["guarded_sites"] <= guarding["sites"]
    assert run.recording.guarding("p2").blocks == 4 < guarding["blocks"]
    shares = rf"--memcheck guarded \S+% of {guarding['sites']} sites and \S+% of \d+ blocks"
    assert re.search(rf"\nNo crash or heap error.\n{shares}", run.stderr)


def test_a_process_that_was_not_scanned_is_unchecked(lab):
    script = "sh -c 'kill -KILL $$'; true"
    assert lab.record("sh", "-c", script, flags=[*MEMCHECK, "--fail-on-error"]).status == 24


def test_a_process_that_memcheck_could_not_take_is_no_all_clear(lab, build):
    run = lab.record(stories(build), flags=["--memcheck", "--fail-on-error", "--trace", "libc:*"])
    assert (run.status, run.gap_codes()) == (24, ["no-memcheck"])
    assert "Not checked by --memcheck in p1" in run.stderr and "No crash" not in run.stderr


def test_diff_does_not_pass_for_want_of_memcheck(lab, build):
    before = lab.record(stories(build), "after_free", flags=MEMCHECK).path
    changes = forktail.diff_errors(before, lab.record(stories(build), "after_free").path)
    assert (len(changes.gone), changes.passed) == (1, False)


def test_generated_rules_hide_each_kind(lab, build):
    def record(*flags):
        mistakes = "overread", "after_free", "scribble"
        return lab.record(stories(build), *mistakes, flags=[*MEMCHECK, "--fail-on-error", *flags])

    first = record()
    (lab.folder / "known.supp").write_text(
        text := printed("errors", first.path, "--gen-suppressions")
    )
    assert (text.count("Memcheck:Addr"), text.count("Forktail:Block")) == (2, 1)
    assert (first.status, record("--suppressions", "known.supp").status) == (25, 0)


@pytest.mark.parametrize("story", ["overread", "after_free"])
def test_valgrinds_own_rules_hide_the_same_access(lab, build_local, story):
    need("valgrind")
    log = lab.run("valgrind", "-q", "--gen-suppressions=all", stories(build_local), story).stderr
    (rules := lab.folder / "valgrind.supp").write_text(log)
    run = lab.record(stories(build_local), "overread", "after_free", flags=MEMCHECK)
    check = forktail.check_errors(run.recording, suppressions=rules)
    assert [own(error.stack)[0] for error in check.suppressed] == [story] and check.errors
