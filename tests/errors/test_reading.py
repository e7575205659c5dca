"""From what agents report to the rows of `Recording.errors`."""

import signal
import sys

import pytest
from support.lab import FORKTAIL, need
from support.stories import line, misuse, own, stories, told

import forktail


def as_an_earlier_release(path):
    """It knew none of these events, and a reader passes over those that it does not know."""
    for name in ("metadata.copy", "trace/metadata"):
        text = (path / name).read_bytes()
        (path / name).write_bytes(text.replace(b"forktail:error", b"forktail:other"))
    return forktail.open(path)


def test_one_mistake_in_many_workers_is_one_row(lab, build):
    recording = lab.record(stories(build), "null:100").recording
    (error,) = recording.errors()
    assert (error.kind, error.signal, error.count) == ("crash", signal.SIGSEGV, 100)
    assert error.processes == tuple(f"p{n}" for n in range(2, 102))
    assert (error.process, error.tid) == ("p2", recording.process("p2").pid)
    assert (error.place, error.address, own(error.stack)) == ("null", 24, ("null", line("null")))
    assert (error.size, error.offset, error.allocated_stack, error.freed_stack) == (None,) * 4
    assert recording.process("p2").start_ns < error.time_ns < recording.process("p3").start_ns

    (some,) = recording.errors(["p7", "p9"])
    assert (some.id, some.process, some.count) == (error.id, "p7", 2)
    assert recording.errors("p1") == []


def test_two_lines_of_a_function_are_two_rows_with_ids_that_outlast_a_build(lab, build):
    def ids(*flags):
        errors = lab.record(stories(build, *flags), "twins:4").recording.errors()
        return [(own(error.stack)[1], error.count, error.id) for error in errors]

    even, odd = first = ids()
    assert (even[:2], odd[:2]) == ((line("even"), 2), (line("odd"), 2)) and even[2] != odd[2]
    assert ids("-fstack-protector-all", "-no-pie") == first


def test_the_depth_of_an_overflow_splits_no_row(lab, build):
    recording = lab.record(stories(build), "recurse:12").recording
    (error,) = recording.errors()
    assert (error.place, error.count) == ("stack-end", 12)
    alone = [recording.errors(id)[0].stack for id in error.processes]
    assert len(set(map(len, alone))) > 6 and {each[-1].function for each in alone} > {"_start"}


def test_mistakes_that_there_was_no_room_for_are_a_gap(lab, build):
    recording = lab.record(misuse(build), "at", "many", "depths").recording
    (gap,) = (gap for gap in recording.gaps() if gap.what == "errors")
    first, deeper = recording.errors()
    assert gap.code == "errors-dropped" and first.count + deeper.count + gap.count == 1100
    assert forktail.check_errors(recording).unchecked == [gap]


def test_an_abort_inside_a_bad_free_is_part_of_it(workshop, build):
    errors = told(workshop, build).recording.errors()
    assert [error.kind for error in errors] == ["crash", "double-free", "crash", "crash", "crash"]
    error = errors[1]
    assert (error.count, error.size, error.offset, error.function) == (2, 40, 0, "free")
    assert error.signal == signal.SIGABRT and "double free" in error.message
    assert own(error.stack) == ("twice", line("freed again"))
    assert own(error.allocated_stack) == ("twice", line("allocated"))


def test_a_crash_elsewhere_is_no_part_of_an_earlier_bad_free(lab, build):
    free, crash = lab.record(misuse(build), "throw").recording.errors()
    assert (free.kind, free.count, free.signal, free.message) == ("mismatched-free", 3, None, None)
    assert free.allocator.startswith("_Zna") and free.function.startswith("_Zdl")
    assert (crash.kind, crash.exception) == ("crash", "shop::Sold")


def test_nor_is_one_from_the_same_call_when_the_free_was_a_jump(lab, build):
    free, crash = lab.record(misuse(build, "-Os"), "then", "crash").recording.errors()
    assert free.stack[0] == crash.stack[1] and free.signal is None
    assert own(crash.stack) == ("use()", line("used", "misuse.cpp"))


def test_an_inherited_block_has_its_ancestors_site(lab, build):
    (error,) = lab.record(stories(build), "grandchild").recording.errors()
    assert (error.process, error.size) == ("p3", 72)
    assert own(error.allocated_stack) == ("main", line("inherited"))


def test_an_abort_that_a_handler_jumps_out_of_is_no_crash(lab, build):
    run = lab.record(stories(build), "survive")
    assert run.recording.process("p2").end.code == 0
    assert (run.recording.errors(), run.gap_codes()) == ([], [])


def test_the_other_threads_come_with_a_crash(workshop, build):
    (error,) = (each for each in told(workshop, build).recording.errors() if each.threads)
    places = sorted(own(thread.stack) for thread in error.threads)
    assert places == [("crowd", line("join")), *[("idle", line("idle"))] * 3]
    assert len({error.tid, *(thread.tid for thread in error.threads)}) == 5


def test_threads_that_a_tracer_has_are_a_gap_that_hides_no_error(lab, build):
    need("strace")
    recording = lab.record("strace", "-f", "-o", "/dev/null", stories(build), "crowd").recording
    (error,) = recording.errors()
    assert (own(error.stack), error.threads) == (("null", line("null")), ())
    (gap,) = (gap for gap in recording.gaps() if gap.what == "errors")
    assert (gap.process, gap.code) == (error.process, "no-other-threads")
    assert "could not be stopped" in gap.reason and not gap.may_hide_errors


@pytest.mark.parametrize(
    ("program", "story", "part", "reason", "remedy"),
    [
        (lambda build: misuse(build, "-static"), "throw", "--heap", "statically", "dynamically"),
        (misuse, "throw", "--cpu", "was not loaded", "--heap"),
        (stories, "blocked", "--heap", "blocked", "core dump"),
    ],
)
def test_a_crash_that_no_agent_saw_is_a_row_and_a_gap(
    lab, build, program, story, part, reason, remedy
):
    build.need("-static")
    lab.forktail("record", "-q", part, "-o", "run", "--", program(build), story)
    recording = forktail.open(lab.folder / "run")
    (error,) = recording.errors()
    assert (error.kind, error.signal) == ("crash", recording.process(error.process).end.signal)
    assert (error.stack, error.complete, error.tid, error.code) == ((), False, None, None)
    (gap,) = (gap for gap in recording.gaps() if gap.what == "errors")
    assert (gap.process, gap.code) == (error.process, "no-crash-stack")
    assert reason in gap.reason and remedy in gap.remedy and "--skip" not in gap.remedy


def test_an_earlier_releases_crash_is_a_row_but_no_gap(lab, build):
    recording = as_an_earlier_release(lab.record(stories(build), "null").path)
    assert [(error.signal, error.stack) for error in recording.errors()] == [(signal.SIGSEGV, ())]
    assert not [gap for gap in recording.gaps() if gap.what == "errors"]

    recording = as_an_earlier_release(lab.record(stories(build), "leak").path)
    check = forktail.check_errors(recording)
    assert (check.passed, [gap.code for gap in check.unchecked]) == (False, ["earlier-release"])


def test_a_signal_that_is_no_crash_makes_no_row(lab):
    run = lab.record("sh", "-c", "sh -c 'kill -TERM $$'; sh -c 'kill -KILL $$'; true")
    signals = {each.end.signal for each in run.recording.tree()}
    assert {signal.SIGTERM, signal.SIGKILL} < signals and run.recording.errors() == []


@pytest.mark.parametrize("command", ["report", "leaks", "tree"])
def test_a_recording_without_errors_loads_none_of_their_code(lab, build, command):
    def loaded(run):
        done = lab.run(sys.executable, "-X", "importtime", FORKTAIL, command, run.path)
        names = (each.rpartition("|")[2].strip() for each in done.stderr.splitlines())
        return {name for name in names if name.startswith("forktail.") and "error" in name}

    always = {"forktail.errors", "forktail.recording.facade.errors"}  # exceptions, and methods
    assert loaded(lab.record(stories(build), "leak")) == always
    assert "forktail.recording.errors.rows" in loaded(lab.record(stories(build), "null"))
