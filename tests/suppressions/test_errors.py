"""Rules for crashes and heap errors, against real programs and real valgrind."""

import json

import pytest
from support.commands import answer, printed
from support.lab import need
from support.stories import TOLD, misuse, stories, told

import forktail
from forktail.errors import InputError


def rule(name, header, *frames):
    return "\n".join(["{", name, header, *frames, "}", ""])


def check(lab, run, text):
    (path := lab.folder / "rules.supp").write_text(text)
    return forktail.check_errors(run.recording, suppressions=path)


@pytest.mark.parametrize(
    ("header", "frames", "matches"),
    [
        ("Memcheck:Free", ["fun:_ZdlPv", "fun:_ZL4dropv", "fun:main"], True),
        ("Memcheck:Free", ["obj:*/vgpreload_memcheck*", "src:misuse.cpp"], True),
        ("Memcheck:Free", ["...", "fun:main"], True),
        ("Memcheck:Free", ["fun:free", "fun:_ZL4dropv"], False),
        ("Memcheck:Free", ["fun:_ZdaPv", "fun:_ZL4dropv"], False),
        ("Memcheck:Addr4", ["...", "fun:main"], False),
        ("Memcheck:Leak", ["...", "fun:main"], False),
        ("Forktail:Crash", ["...", "fun:main"], False),
        ("Forktail:Block", ["fun:_Zna?", "fun:main"], True),
        ("Forktail:Block", ["...", "fun:_ZL4dropv"], False),
    ],
)
def test_which_rules_match_a_bad_free(lab, build, header, frames, matches):
    found = check(lab, lab.record(misuse(build)), rule("known", header, *frames))
    assert (found.passed, len(found.suppressed)) == (matches, matches)


def test_valgrinds_rules_and_ours_are_good_for_each_other(lab, build_local):
    need("valgrind")
    program = misuse(build_local)
    run = lab.record(program)
    log = lab.run("valgrind", "-q", "--gen-suppressions=all", program).stderr
    assert "Memcheck:Free" in log and check(lab, run, log).passed

    own = rule("ours", "Forktail:Crash", "fun:main")
    (lab.folder / "ours.supp").write_text(printed("errors", run.path, "--gen-suppressions") + own)
    done = lab.run("valgrind", "-q", "--error-exitcode=9", "--suppressions=ours.supp", program)
    assert (done.returncode, done.stderr) == (0, "")


def test_valgrinds_rules_never_hide_that_a_process_died(lab, workshop, build):
    kinds = ("Free", "Addr4", "Jump")
    text = "".join(rule(kind, f"Memcheck:{kind}", "...", "fun:main") for kind in kinds)
    found = check(lab, told(workshop, build), text)
    assert (len(found.errors), found.suppressed) == (5, [])


def test_generated_rules_hide_those_errors_in_another_run_and_no_others(lab, workshop, build):
    first = lab.record(stories(build), *TOLD, "length", "blocked")
    text = printed("errors", first.path, "--gen-suppressions")
    assert text.count("Forktail:Crash") == 7 and len(text.splitlines()) < 60
    later = lab.record(stories(build), "recurse:8", *TOLD, "length", "blocked", "twins", "sent")
    found = check(lab, later, text)
    assert (len(found.suppressed), found.unused_rules) == (7, [])
    assert [error.process for error in found.errors] == ["p21", "p22"]


def test_the_rule_for_an_overflow_in_a_stripped_program_hides_no_other_crash(lab, build):
    run = lab.record(stories(build, "-s"), "recurse:3", "null")
    found = check(lab, run, printed("errors", run.path, "--gen-suppressions", "--top=1"))
    assert [error.place for error in (*found.suppressed, *found.errors)] == ["stack-end", "null"]


def test_each_command_counts_only_its_own_rules_as_unused(lab, build):
    (lab.folder / "all.supp").write_text(
        rule("used", "Memcheck:Free", "...", "fun:main")
        + rule("also used", "Forktail:Block", "...", "fun:main")
        + rule("stale free", "Memcheck:Free", "fun:free", "fun:gone")
        + rule("only with --memcheck", "Memcheck:Addr8", "fun:gone")
        + rule("never ours", "Memcheck:Cond", "fun:gone")
        + "leak:gone\n"
    )
    flags = ["--suppressions", lab.folder / "all.supp"]
    run = lab.record(misuse(build), flags=["--json", "--fail-on-error", *flags])
    assert run.status == 0

    def unused(document):
        return [each["name"] for each in document["unused_suppressions"]]

    errors, summary = answer("errors", run.path, *flags), json.loads(run.stderr)
    assert unused(errors) == unused(summary["error_check"]) == ["stale free"]
    assert unused(answer("leaks", run.path, *flags)) == unused(summary) == ["leak:gone"]
    (use,) = errors["used_suppressions"]
    assert (use["name"], use["errors"]) == ("used", [errors["suppressed"][0]["id"]])
    text = printed("errors", run.path, *flags)
    assert "apart from what was suppressed" in text and "Suppressed: 1 heap error" in text


def test_a_faulty_rule_that_used_to_be_passed_over_still_loads(lab, build):
    found = check(lab, lab.record(misuse(build)), rule("faulty", "Memcheck:Free", "..."))
    assert (len(found.errors), [each.name for each in found.unused_rules]) == (1, ["faulty"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (rule("name", "Forktail:Crash", "..."), "names no frame"),
        (rule("name", "Forktail:Crush", "fun:f"), "write 'Forktail:Crash'"),
    ],
)
def test_a_faulty_rule_of_our_own_is_refused(rules, text, words):
    with pytest.raises(InputError, match=words):
        rules(text)
