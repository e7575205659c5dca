"""`forktail errors`, and errors in the summary and the tree."""

import re

import pytest
from support.commands import answer, printed
from support.stories import line, misuse, stories, told

FIELDS = "id process tid kind count signal size offset stack allocated_stack freed_stack"


@pytest.fixture
def run(workshop, build):
    return told(workshop, build)


def entries(text):
    """By headline, the lines below it, with no folders and no indentation."""
    blocks = [each.splitlines() for each in re.sub(r"\S*/", "", text).split("\n\n")]
    return {
        first.partition("  id ")[0]: [" ".join(each.split()) for each in rest]
        for first, *rest in blocks
        if "  id " in first
    }


def test_each_headline_is_in_words(lab, build):
    script = f"{stories(build)} null length divide sent blocked; {misuse(build)} throw; true"
    run = lab.record("sh", "-c", script)
    (sender,) = (each.sender for each in run.recording.errors() if each.sender)
    null, length, divide, *rest = entries(printed("errors", run.path))
    assert null == "SIGSEGV: write through a null pointer (address 0x18)"
    assert length == "SIGSEGV: read through a null pointer (address 0x0)"
    assert re.match("SIGFPE: (integer division by zero|raised by the program)", divide)
    assert rest == [
        f"SIGSEGV: sent by pid {sender}",
        "SIGSEGV: no stack was recorded",
        "Mismatched free: delete of a block of 40 bytes from new[]",
        "SIGABRT: uncaught exception of type shop::Sold",
    ]


def test_an_assertion_leads_to_its_line_and_not_into_abort(run):
    found = entries(printed("errors", run.path))
    _, called, frame, source, _ = found[
        'SIGABRT: assertion failed: number < 0 && "password=" SECRET'
    ]
    assert re.match(r"\w*assert_fail", called) and frame == f"check stories.c:{line('check')}"
    assert source.startswith(f"{line('check')} | assert(number < 0")


def test_a_double_free_and_its_abort_are_one_story(run):
    found = entries(printed("errors", run.path))
    story = found["Double free: free of a block of 40 bytes that was already freed"]
    assert story[0].startswith("in 2 processes: stories")
    assert story[1] == f"twice stories.c:{line('freed again')}"
    assert story[story.index("The block was allocated at") + 1] == (
        f"twice stories.c:{line('allocated')}"
    )
    assert re.fullmatch("The process then died of SIGABRT: .*double free.*", story[-1])


def test_a_recursion_is_folded(run):
    story = entries(printed("errors", run.path))["SIGSEGV: stack overflow"]
    (turns,) = re.findall(r"those 2 calls ([\d,]+) more times", "\n".join(story))
    (error,) = (each for each in run.recording.errors() if each.place == "stack-end")
    calls = sum(frame.function in ("ping", "pong") for frame in error.stack)
    shown = sum(each.startswith(("ping ", "pong ")) for each in story)
    assert shown + 2 * int(turns.replace(",", "")) == calls and shown <= 4
    assert [each.split()[0] for each in story[-2:]] == ["recurse", "main"]


def test_threads_at_one_place_are_one_entry_and_their_names_stay_text(run):
    text = printed("errors", run.path, "--process", "p8")
    assert text.count("3 other threads: <b>\\x1b[2Jidle (") == text.count("Other thread: ") == 1
    assert text.count("pause(); /* idle */") == 1 and "\x1b" not in text


def test_json_has_the_fields_and_top_cuts_only_the_list(run):
    document = answer("errors", run.path, "--top", 2)
    crash, free = document["errors"]
    assert set(FIELDS.split()) <= set(crash) and document["passed"] is False
    assert (crash["size"], crash["allocated_stack"], crash["signal"]) == (None, None, 11)
    assert free["allocated_stack"][0]["line"] == line("allocated")
    text = printed("errors", run.path, "--top", 2)
    assert len(entries(text)) == 2
    assert "3 more errors: --top 5\nErrors: 4 crashes and 1 heap error\n" in text


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--cpu"], "heap was not recorded"),
        (["--heap-sample", "4K"], "only sampled"),
        (["--heap", "--skip", "*"], "No process was selected"),
    ],
)
def test_a_recording_that_could_not_see_heap_errors_is_no_all_clear(lab, build, flags, reason):
    lab.forktail("record", "-q", *flags, "--", stories(build), "leak")
    done = lab.forktail("errors", "--fail-on-error")
    assert done.returncode == 1 and reason in done.stdout and "No crash" not in done.stdout
    document = lab.json("errors")
    assert document["passed"] is False and document["gaps"][0]["what"] == "errors"


def test_a_sound_run_says_what_was_not_looked_for(lab, build):
    run = lab.record(stories(build), "leak", flags=[])
    assert "rror" not in run.stderr.replace("programs/errors", "")
    assert printed("errors", run.path, "--fail-on-error") == (
        "No crash or bad free. Overflows and uses after free need --memcheck.\n"
    )
    assert answer("report", run.path)["errors"] == []


@pytest.mark.parametrize("flags", [[], ["--cpu"]])
def test_errors_lead_the_summary_which_is_still_one_screen(lab, build, flags):
    script = f"{misuse(build)}; exec {stories(build)} null twins:2 twice leak"
    run = lab.record("sh", "-c", script, flags=flags)
    lines = run.stderr[run.stderr.index("forktail: sh") :].splitlines()
    assert lines[2] == "Errors: 3 crashes and 2 heap errors" and len(lines) <= 24
    assert lines[3].startswith("  SIGSEGV: write through a null pointer (address 0x18) in p")
    assert lines[5] == f"    {line('null')} | nowhere[6] = 1; /* null */"
    assert any(each.startswith("Leaks: ") for each in lines[6:])
    assert "run forktail errors, leaks" in lines[-1]
    assert lab.forktail("report").stdout.splitlines()[2:6] == lines[2:6]


def test_the_summarys_json_and_the_tree_have_them(run):
    assert answer("report", run.path)["errors"] == answer("errors", run.path)["errors"]
    marked = re.findall(r"(?m)^(p\d+) .* \[1 error\] ", printed("tree", run.path))
    assert marked == [f"p{n}" for n in range(2, 10)]
