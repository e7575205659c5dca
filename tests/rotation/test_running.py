"""Restarts, --keep, the other ways to record, and bad input."""

import contextlib
import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from devices.test_collect import COLLECT
from relay.tools import HOST, Relay
from rotation.tools import (
    FAST,
    RECORD,
    Service,
    assert_all_there,
    build_service,
    disk_bytes,
    gaps,
    number,
    sites,
    ticks,
)
from support.lab import FORKTAIL, wait_until

import forktail
from forktail.recording.chunks import finished_chunks
from forktail.recording.watch import Watch

slow = pytest.mark.slow
YEAR_NS = 365 * 86400 * 10**9


def start(lab, program, *flags, record=RECORD, env=None):
    folder = lab.folder / "chunks"
    return Service(lab, folder, *record, *FAST, *flags, "-o", folder, "--", program, env=env)


@pytest.mark.parametrize("record", [RECORD, pytest.param([COLLECT], marks=slow)])
def test_a_restart_goes_on_and_keep_deletes_only_its_own(lab, service, record):
    folder = lab.folder / "chunks"
    for name in ("chunk-00000003/finished", "state/file", "../outside/finished"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("forktail chunk 1\n" * ("outside" in name))
    (folder / "chunk-00000002").symlink_to(lab.folder / "outside")
    others = set(folder.iterdir())
    with start(lab, service, record=record) as first:
        second = lab.run(*record, *FAST, "-o", folder, "true")
        assert second.returncode == 125 and "another forktail is recording" in second.stderr
        first.finish()
    before = finished_chunks(folder)
    assert [number(chunk) for chunk in before[:3]] == [2, 3, 4]
    assert lab.run(*record, *FAST, "-o", folder, "./missing").returncode == 127
    assert finished_chunks(folder) == before

    with start(lab, service, "--keep=100ms", record=record) as again:
        assert again.rotate(4).name > before[-1].name
        again.finish()
    assert set(before) & set(folder.iterdir()) == others - {folder / "state"}
    assert (folder / "state/file").exists() and (lab.folder / "outside/finished").exists()


@slow
@pytest.mark.parametrize("is_relayed", [False, True])
def test_keep_spares_what_a_user_has_put_in_a_chunks_place(lab, service, is_relayed):
    relay = Relay(lab) if is_relayed else None
    flags = ["--to", relay.address] if relay else []
    try:
        with start(lab, service, "--heap", "--keep=1500ms", *flags) as it:
            it.folder = relay.folder / HOST / "chunks" if relay else it.folder
            it.rotate()
            while True:  # until two were taken before their time had come
                with contextlib.suppress(FileNotFoundError, ValueError):
                    linked, summed_up = finished_chunks(it.folder)[-2:]
                    linked.rename(archive := lab.folder / linked.name)
                    summed_up.rename(lab.folder / summed_up.name)
                    break
            linked.symlink_to(archive)
            summed_up.mkdir()
            (summed_up / "notes").touch()
            later = it.rotate(2)
            wait_until(lambda: not later.exists(), 60)
            it.finish()
    finally:
        if relay:
            relay.stop()
    assert (linked / "finished").exists() and (summed_up / "notes").exists()


@slow
def test_a_watch_goes_on_when_keep_has_deleted_its_chunk(lab, service):
    with start(lab, service, "--heap", "--keep=1s") as it:
        watch = Watch(it.folder)
        later = it.rotate()
        wait_until(lambda: not later.exists(), 60)
        it.tell("keep")
        it.finish()
    watch.update(with_totals=True)
    watch.learn_names(of_samples=False)
    assert sites(watch)["keep"][1] == 1001 and "chunks-missing" in gaps(watch)


@slow
def test_events_are_followed_from_chunk_to_chunk(lab, service):
    with start(lab, service, "--trace=app:*", "--rotate=20ms") as it:
        command = lab.argv(FORKTAIL, "events", "--follow", "--json", it.folder)
        with open(lab.folder / "followed", "w+") as output:
            with subprocess.Popen(command, **lab.options(stdout=output)) as follow:
                try:
                    wait_until(lambda: os.fstat(output.fileno()).st_size, 60)
                    it.rotate(30)
                finally:
                    rounds = it.finish()
            output.seek(0)
            found = [json.loads(line)["fields"]["i"] for line in output]
    assert follow.returncode == 0 and sorted(found) == list(range(rounds))


@slow
def test_a_restart_in_the_background_waits_for_the_collector_before_it(lab):
    (folder := lab.folder / "chunks").mkdir()
    command = lab.argv(*RECORD, *FAST, "--background", "-o", folder, "true")
    with open(folder / ".chunk-lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        record = subprocess.Popen(command, **lab.options())
        with contextlib.suppress(subprocess.TimeoutExpired):
            record.wait(1)
    assert record.wait() == 0
    wait_until(lambda: finished_chunks(folder), 60)


@slow
def test_kills_leave_the_finished_chunks_whole_and_the_program_running(lab, service):
    """At this pace, the collector spends much of its time in mid-rotation."""
    for _ in range(4):
        with start(lab, service, "--rotate=10ms", "--heap", "--trace=app:*") as it:
            it.rotate(2)
            os.kill(it.collector, signal.SIGKILL)
            it.tell("keep")
            whole = finished_chunks(it.folder)[-2:]
            it.process.communicate()
        for chunk in map(forktail.open, whole):
            assert chunk.ended_by == "rotated" and gaps(chunk) == {"still-running"}
        found = ticks(forktail.open(it.folder))
        assert found == list(range(len(found)))
    with start(lab, service) as it:
        assert forktail.open(it.folder).in_progress
        it.finish()
    assert sorted(it.folder.glob("chunk-*")) == finished_chunks(it.folder)
    assert gaps(forktail.open(it.folder)) == {"earlier-runs"}


@slow
def test_what_a_full_disk_refuses_is_counted_and_later_chunks_are_whole(lab, service):
    with start(lab, service) as it:
        early = it.rotate(1)
        limits = resource.prlimit(it.collector, resource.RLIMIT_FSIZE)
        resource.prlimit(it.collector, resource.RLIMIT_FSIZE, (0, limits[1]))
        it.tell("keep", "spawn")
        for _ in range(2):  # each makes it write
            lab.forktail("control", it.folder, "snapshot")
        resource.prlimit(it.collector, resource.RLIMIT_FSIZE, limits)
        late = it.rotate()
        rounds = it.finish()
    assert "could not be written" in it.said
    assert gaps(forktail.open(early)) == gaps(forktail.open(late)) == {"still-running"}
    assert sites(forktail.open(late))["keep"] == (0, 1001)
    whole = forktail.open(it.folder)
    lost = sum(it.count for it in whole.gaps() if (it.what, it.code) == ("events", "unwritten"))
    assert lost > 0 and lost + len(ticks(whole)) == rounds
    assert sites(whole)["keep"][1] == 1001


@slow
def test_a_clock_that_jumps_deletes_nothing_and_disorders_nothing(lab, service, build):
    jump = build("rotation/jump.c", "-shared", "-fPIC")
    with start(lab, service, "--keep=1h", env={"LD_PRELOAD": jump}) as it:
        early = it.rotate(1)
        (lab.folder / "jump").touch()
        late = it.rotate()
        rounds = it.finish()
    assert_all_there(it.folder, rounds)
    assert forktail.open(late).start_ns - forktail.open(early).start_ns > YEAR_NS
    whole = forktail.open(it.folder)
    assert whole.end_ns - whole.start_ns < YEAR_NS / 2


@slow
@pytest.mark.parametrize("is_running", [True, False])
def test_chunks_keep_their_names_when_the_program_is_replaced(lab, service, build, is_running):
    program = shutil.copy(service, lab.folder / "service")

    def deploy():
        os.replace(shutil.copy(build_service(build, "-O1"), lab.folder / "new"), program)

    with start(lab, program, "--heap") as it:
        it.tell("keep")
        chunks = [it.rotate()]
        if is_running:
            deploy()
            chunks += [it.rotate(), it.rotate(1)]
            assert sites(forktail.open(chunks[0]))["keep"] == (0, 1001)
            (copy,) = (chunks[-1] / "binaries").iterdir()
            assert copy.stat().st_nlink > 1
        it.finish()
    deploy()
    lab.env["XDG_CACHE_HOME"] = str(lab.folder / "cache")
    for chunk in chunks:
        assert '"keep"' in lab.forktail("heap", "--json", chunk).stdout


@slow
def test_a_watch_follows_from_chunk_to_chunk(lab, service):
    with start(lab, service, "--heap") as it:
        it.tell("hold", "rare")
        watch = Watch(it.folder)
        it.rotate(2)
        watch.update(with_totals=True)
        it.tell("release", "rare")
        rounds = it.finish()
    watch.update(with_totals=True)
    watch.learn_names(of_samples=False)
    assert sites(watch) == {"work": (rounds, 0), "hold": (1, 0), "rare": (2, 0)}
    assert not watch.in_progress and gaps(watch) == set()


@slow
def test_a_mistake_and_a_lock_are_named_in_each_chunk_that_has_them(lab, service):
    with start(lab, service, "--memcheck", "--off-cpu") as it:
        it.tell("block", "overrun", "overrun")
        it.rotate(2)
        it.tell("overrun")
        it.rotate(6)
        it.finish()
    chunks = list(map(forktail.open, finished_chunks(it.folder)))
    errors = [error for chunk in chunks for error in chunk.errors()]
    assert len(errors) > 1 and sum(error.count for error in errors) == 3
    assert [error.count for error in forktail.open(it.folder).errors()] == [3]
    assert "gate" in [lock.name for chunk in chunks[-4:] for lock in chunk.locks()]


@slow
def test_an_attach_rotates(lab, service):
    folder = lab.folder / "chunks"
    with Service(lab, folder, service) as it:
        command = [*RECORD, *FAST, "--heap", "--cpu", "-p", it.pid, "-o", folder]
        with subprocess.Popen(lab.argv(*command), **lab.options()) as record:
            try:
                it.rotate(1)
                it.tell("keep")
                late = forktail.open(it.rotate())
            finally:
                it.finish()
        assert record.returncode == 0
    assert [each.name for each in late.tree()] == ["service"] and late.attached
    assert sites(late)["keep"] == (0, 1001) and sites(forktail.open(folder))["keep"] == (1, 1001)


@slow
def test_a_relay_takes_chunks_across_its_own_restart(lab, service):
    relay = Relay(lab)
    try:
        with start(lab, service, "--to", relay.address, record=[COLLECT]) as it:
            it.folder = relay.folder / HOST / "chunks"
            it.tell("keep")
            it.rotate(2)
            relay.stop()
            relay.start()
            late = it.rotate()
            rounds = it.finish()
        assert_all_there(it.folder, rounds)
        assert sites(forktail.open(late))["keep"] == (0, 1001)
        assert sorted(it.folder.glob("chunk-*")) == finished_chunks(it.folder)
        assert not (lab.folder / "chunks").exists()

        with start(lab, service, "--to", relay.address, "--rotate=10ms", "--keep=1M") as it:
            it.folder = relay.folder / HOST / "chunks-2"
            wait_until(lambda: it.newest() > 30, 60)
            it.finish()
        assert disk_bytes(it.folder) <= 1 << 20 and len(finished_chunks(it.folder)) > 1
        assert gaps(forktail.open(it.folder)) == set()
    finally:
        relay.stop()


@slow
def test_chunks_that_no_relay_took_stay_here(lab, service):
    relay = Relay(lab)
    relay.stop()
    with start(lab, service, "--to", relay.address, "--relay-timeout=0", "--rotate=10ms") as it:
        it.tell(*["spawn"] * 30)
        rounds = it.finish()
    assert len(finished_chunks(it.folder)) > 1
    assert_all_there(it.folder, rounds)


@slow
def test_a_short_soak_stays_flat_and_under_keep(lab):
    soak = Path(__file__).parents[2] / "benchmarks" / "rotation.py"
    done = lab.run(sys.executable, soak, "--rotations=100", "--period=20ms", "--keep=2", "--no-cpu")
    assert done.returncode == 0, done.stdout + done.stderr
