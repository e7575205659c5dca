"""One rotated recording, read chunk by chunk and as a whole."""

import os
import shutil
from types import SimpleNamespace

import pytest
from rotation.tools import FAST, RECORD, Service, assert_all_there, gaps, samples, sites, ticks
from support.lab import Lab

import forktail
from forktail.recording.chunks import finished_chunks


@pytest.fixture(scope="module")
def run(workshop, service):
    (place := workshop / "rotated").mkdir()
    lab, folder = Lab(place, [], os.environ["XDG_CACHE_HOME"]), place / "chunks"
    flags = [*FAST, "--heap", "--cpu", "--off-cpu", "--trace=app:*", "--trace-stacks=app:*"]
    command = ["sh", "-c", 'exec "$0" serve', service]
    with Service(lab, folder, *RECORD, *flags, "-o", folder, "--", *command) as it:
        it.tell("keep", "hold", "rare", "spawn")
        quiet = it.rotate()
        it.tell("release", "rare", "lose", "spawn")
        later = it.rotate()
        rounds = it.finish()
    chunks = [forktail.open(chunk) for chunk in finished_chunks(folder)]
    return SimpleNamespace(**locals(), whole=forktail.open(folder))


def test_the_folder_reads_as_if_it_had_never_rotated(run):
    assert_all_there(run.folder, run.rounds)
    assert sites(run.whole) == {
        "work": (run.rounds, 0),
        "keep": (1, 1001),
        "hold": (1, 0),
        "rare": (2, 0),
        "lose": (1, 5005),
    }
    assert [leak.bytes for leak in run.whole.leaks(kinds=["lost"])] == [5005]
    programs = [each.argv[-1] for each in run.whole.tree() if each.origin == "exec"]
    assert programs == [str(run.service), "serve", "brief", "brief"]


def test_each_event_allocation_and_sample_is_in_one_chunk(run):
    assert [i for chunk in run.chunks for i in ticks(chunk)] == list(range(run.rounds))
    assert sum(sites(chunk).get("work", [0])[0] for chunk in run.chunks) == run.rounds
    assert sum(map(samples, run.chunks)) == samples(run.whole) > 0
    for recording in (*run.chunks, run.whole):
        assert sum(each.count for each in recording.tracepoints()) == len(ticks(recording))
    assert [each.start_ns for each in run.chunks[1:]] == [each.end_ns for each in run.chunks[:-1]]


def test_a_chunk_that_is_taken_elsewhere_has_its_process_names_and_live_heap(run, tmp_path):
    chunk = forktail.open(shutil.copytree(run.quiet, tmp_path / "alone"))
    (process,) = chunk.tree()
    assert (process.name, process.argv[-1], process.end) == ("service", "serve", None)
    found = sites(chunk)
    assert (found["keep"], found["hold"]) == ((0, 1001), (0, 2002))
    assert (chunk.ended_by, chunk.status, gaps(chunk)) == ("rotated", None, {"still-running"})
    assert sites(forktail.open(run.later)).get("hold", (0, 0)) == (0, 0)


def test_every_chunk_has_all_that_its_stacks_refer_to(run):
    for chunk in run.chunks:
        stacks = [each.stack for each in (*chunk.hotspots(), *chunk.hotspots(off_cpu=True))]
        stacks += [each.stack for each in chunk.heap()]
        assert all(frame.module for stack in stacks for frame in stack if frame.kind != "marker")
        assert all(stack[0].function for stack in stacks if stack and stack[0].kind == "syscall")
        for id in {event.fields["forktail_stack"] for event in chunk.events("app:tick")}:
            assert chunk.event_stack(id)[0][0].function == "work"
        assert gaps(chunk) <= {"still-running"} or not ticks(chunk)  # it has yet to start


def test_a_chunk_accounts_for_its_own_cpu_time_only(run):
    def spent(recording):
        return sum(each.cpu_ns for each in (*recording.hotspots(), *recording.remainders()))

    assert sum(map(spent, run.chunks)) < 1.5 * spent(run.whole)


def test_the_folder_opens_without_its_first_chunks(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "rest", symlinks=True)
    for chunk in finished_chunks(folder):
        if chunk.name < run.quiet.name:
            shutil.rmtree(chunk)
    rest = forktail.open(folder)
    found = sites(rest)
    assert (found["keep"], found["rare"], found["lose"]) == ((0, 1001), (1, 0), (1, 5005))
    assert ticks(rest) == list(range(ticks(rest)[0], run.rounds))
    assert (rest.status, gaps(rest)) == (7, set())
    assert [each.argv[-1] for each in rest.tree() if each.origin == "exec"] == ["serve", "brief"]

    shutil.rmtree(finished_chunks(folder)[1])
    holed = forktail.open(folder)
    assert "chunks-missing" in gaps(holed)
    assert [each.argv[-1] for each in holed.tree()].count("serve") <= 2


@pytest.mark.slow
def test_the_commands_take_the_folder_for_one_recording(run):
    lab = run.lab
    for command in ("report", "heap", "tree", "check", "html -o page.html"):
        done = lab.forktail(*command.split(), run.folder)
        assert done.returncode == 0, done.stderr
    assert lab.json("heap")["sites"]
    count = lab.forktail("events", "--name=app:tick", "--count", run.folder).stdout
    assert int(count.split()[0].replace(",", "")) == run.rounds
    assert lab.json("query", "select count(*) as n from recordings", run.folder)["rows"] in (
        [[1]],
        [{"n": 1}],
    )
