"""Forks, signals, threads, overload and deaths: nothing blocks, and nothing is lost uncounted."""

import signal

import pytest
from ctf.peers import READERS, babeltrace
from support.lab import FORKTAIL, Run, need, wait_until
from tracing.recorder import ALL, assert_own_context, events, names, totals, trace, values

import forktail

SMALL = (*ALL, "--trace-buffer=128K")


def columns(run, name="app:tick"):
    return forktail.open_trace(run.path / "events").columns(name)


def test_children_of_every_sort_have_their_own_pid(any_lab, traced):
    run = trace(any_lab, traced("forks.c"), "each")
    assert values(run, "app:*") == list(range(12))
    assert_own_context(run, "app:*")
    assert len(set(values(run, "app:*", "pid"))) == 6
    assert [row.count for row in run.recording.tracepoints("p1")] == [4, 1]
    assert run.gap_codes() == []


def test_children_that_are_not_followed_record_nothing(lab, traced):
    run = trace(lab, traced("forks.c"), "each", flags=(*ALL, "--no-follow-fork"))
    assert values(run, "app:*") == [0, 2, 4, 6, 11]


@pytest.mark.parametrize(("scene", "count"), [("orphan", 2), ("borrowing", 2), ("busy", 100)])
def test_awkward_forks(lab, traced, scene, count):
    run = trace(lab, traced("forks.c"), scene)
    assert values(run, "app:tick") == list(range(count))
    assert_own_context(run)


def test_a_sandbox_that_forbids_the_clock(lab, traced):
    if lab.run(traced("forks.c"), "strict").returncode:
        pytest.skip("this machine refuses strict seccomp")
    assert totals(trace(lab, traced("forks.c"), "strict")) == {"app:tick": (1, 2)}


def test_handlers_within_events_within_handlers(lab, traced):
    run = trace(lab, traced("signals.c"), "nested")
    assert values(run, "app:*") == [0, 1, 2, 3, 0]
    assert values(run, "app:faulty", "bytes") == [[0] * 4] * 4


def test_a_jump_out_of_an_event_costs_only_that_event(lab, traced):
    run = trace(lab, traced("signals.c"), "jumps")
    assert values(run, "app:*") == list(range(10))


def test_a_writer_killed_in_an_event_costs_only_that_event(any_lab, traced):
    run = trace(any_lab, traced("signals.c"), "killed")
    assert values(run, "app:*") == list(range(30))
    assert_own_context(run)
    assert run.gap_codes() == []


def test_a_child_forked_within_an_event_leaves_its_parents_alone(lab, traced):
    run = trace(lab, traced("signals.c"), "forking")
    assert sorted(values(run, "app:tick")) == list(range(101))
    assert (names(run).count("app:faulty"), run.gap_codes()) == (1, [])
    assert_own_context(run)


def test_a_storm_of_signals(lab, traced):
    run = trace(lab, traced("signals.c"), "storm")
    for name, count in zip(("app:tick", "app:alarm"), run.stdout.split(), strict=True):
        assert columns(run, name)["i"].tolist() == list(range(int(count)))


def test_thousands_of_threads_that_exit_without_a_flush(any_lab, traced):
    run = trace(any_lab, traced("threads.c"), "brief")
    assert sorted(values(run, "app:tick")) == list(range(3000))
    assert_own_context(run)
    assert len(list((run.path / "events").iterdir())) < 40
    assert run.gap_codes() == []


def test_idle_threads_do_not_use_up_the_buffer(lab, traced):
    run = trace(lab, traced("threads.c"), "idle", flags=(*ALL, "--trace-buffer=1M"))
    assert totals(run) == {"app:tick": (40000, 0), "app:idle": (40, 0)}


@pytest.mark.slow
def test_hundreds_of_threads_at_once_keep_their_times(lab, traced):
    run = trace(lab, traced("threads.c"), "crowd")
    assert (totals(run), run.gap_codes()) == ({"app:tick": (300 * 200, 0)}, [])
    babeltrace("babeltrace2", "-o", "dummy", run.path / "events")


def test_events_carry_their_threads_name(lab, traced):
    run = trace(lab, traced("threads.c"), "names")
    found = [event.context["procname"] for event in events(run)]
    assert found == ["first", "second", "café", "cut\\xc3"]


def test_under_overload_recorded_plus_dropped_is_fired(lab, traced):
    run = trace(lab, traced("threads.c", "-O2"), "flood", flags=SMALL)
    (recorded, dropped), found = totals(run)["app:tick"], columns(run)
    assert recorded + dropped == 1_000_000 and len(found["i"]) == recorded
    for thread in range(4):
        numbers = found["i"][found["thread"] == thread]
        assert numbers[0] == 0 and (numbers[1:] > numbers[:-1]).all()


def test_a_stopped_recorder_makes_it_drop_and_count(any_lab, drive):
    live = drive(any_lab, *SMALL)
    live.signal_collector(signal.SIGSTOP)
    assert live.tell("tick 100000", "spawn") == 100_000
    live.signal_collector(signal.SIGCONT)
    forktail.control(live.path, "snapshot")
    live.tell("tick 5")
    run = live.finish()

    recorded, dropped = totals(run)["app:tick"]
    kept = recorded - 3 - 5
    assert dropped == 100_000 - kept > 0
    assert columns(run)["i"].tolist() == [*range(kept), 0, 1, 2, *range(100_000, 100_005)]
    assert [g.count for g in run.recording.gaps() if g.code == "dropped"] == [dropped]
    assert f"{dropped:,} dropped" in any_lab.forktail("report", run.path).stdout
    assert any_lab.json("check", run.path / "events")["discarded"] == dropped
    for reader in READERS:
        assert f"discarded {dropped} events" in babeltrace(reader, run.path / "events").stderr


def test_a_killed_recorder_delays_nothing_and_keeps_what_it_wrote(any_lab, drive):
    live = drive(any_lab, *SMALL)
    live.tell("tick 10")
    forktail.control(live.path, "snapshot")
    live.signal_collector(signal.SIGKILL)
    assert live.tell("tick 100000", "spawn", "fork", "tock 100000", "exit") == 100_010
    run = live.finish()
    assert values(run, "app:tick") == list(range(10))
    assert "cut-short" in run.gap_codes()
    assert "not being recorded" in any_lab.forktail("control", run.path, "stop").stderr


def test_a_recording_in_progress_counts_the_events_that_it_has(lab, drive):
    live = drive(lab)
    live.tell("tick 10")
    forktail.control(live.path, "snapshot")
    live.tell("tick 5", "tock 1")
    wait_until(lambda: len(list(forktail.open(live.path).events())) == 16)
    assert totals(Run(0, "", "", live.path)) == {"app:tick": (15, 0), "app:tock": (1, 0)}


def test_events_finished_before_a_sigkill_are_all_there(any_lab, drive):
    live = drive(any_lab)
    live.signal_collector(signal.SIGSTOP)
    live.tell("fork", "tick 50000", f"signal {signal.SIGKILL}")
    live.signal_collector(signal.SIGCONT)
    assert columns(live.finish())["i"].tolist() == list(range(50000))


@pytest.mark.parametrize("limit", ["-f 600", "-v 30000"])
def test_under_a_tight_limit_it_drops_and_counts(lab, traced, limit):
    script = f"ulimit {limit}; exec {traced('driven.c')}"
    run = trace(lab, "sh", "-c", script, input="tick 300000\n")
    assert sum(totals(run)["app:tick"]) == 300_000


@pytest.mark.parametrize("kib", [32, 256])  # the two copies of the metadata take 24
def test_a_full_disk(lab, traced, kib):
    need("unshare")
    (lab.folder / "small").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size={kib}k tmpfs small"
    if lab.run(*private, mount).returncode:
        pytest.skip("this machine refuses mount namespaces")
    script = f'{mount}; "$@"; status=$?; cp -r small/out .; exit $status'
    record = [FORKTAIL, "record", *ALL, "-o", "small/out", "--", traced("driven.c")]
    done = lab.run(*private, script, "sh", *record, input="tick 200000\n")

    assert (done.returncode, done.stdout) == (0, "200000\n")
    assert "No space left on device" in done.stderr and "Traceback" not in done.stderr
    run = Run(0, "", "", lab.folder / "out")
    assert {"cut-short", "unwritten"} & set(run.gap_codes())
    numbers = values(run, "app:tick")
    assert numbers == sorted(set(numbers)) and bool(numbers) == (kib == 256)
    assert lab.forktail("report", run.path).returncode == 0
