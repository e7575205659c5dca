"""A network that does harm, a relay that dies, and one that is not there."""

import os
import signal
import time
from pathlib import Path

import numpy
import pytest
from relay.tools import Proxy, assert_whole, gap_codes, need_a_disk, ticks
from support.lab import wait_until

import forktail

TRACE = ("--trace", "app:*")


def await_arrival(relay, sender):
    """By the time the second is there, the first has been acknowledged, or soon will be."""
    for count in (1, 2):
        sender.tell("tick 1")
        wait_until(lambda count=count: len(ticks(relay.path(sender))) == count)


def through_harm(new_relay, proxy, send, seed, rounds, harms, *flags):
    relay = new_relay()
    between = proxy(relay, seed, harms=harms)
    sender = send(between.address, "--heap", *TRACE, "--relay-timeout", "60", *flags)
    stream = relay.path(sender) / "events" / "threads_0"
    for round in range(rounds):
        sender.tell("tick 200000")
        # Its events take 2 MB, so the relay dies with some still on their way.
        size = round * 2_000_000 + 500_000
        wait_until(lambda size=size: stream.exists() and stream.stat().st_size > size, 90)
        relay.stop(signal.SIGTERM if round % 3 == 2 else signal.SIGKILL)
        sender.tell("brood 1")
        relay.start()
    run = sender.tell("late", "leak").finish()

    assert run.status == 0 and "has the recording" in run.stderr, run.stderr
    assert set(between.done) == set(harms)
    assert [each.name for each in relay.folder.glob("*/*")] == [sender.path.name]
    assert_whole(relay.path(sender), rounds * 200_000)
    recording = forktail.open(relay.path(sender))
    assert len(list(recording.events("app:late"))) == 1 and len(recording.tree()) == rounds + 1
    assert [leak.bytes for leak in recording.leaks(kinds=["lost"])] == [1234]


def test_cuts_delays_damage_and_restarts_lose_and_double_nothing(new_relay, proxy, send):
    through_harm(new_relay, proxy, send, 1, 3, ("cut", "delay", "flip"))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3])
def test_nor_do_bytes_that_are_dropped_or_repeated(new_relay, proxy, send, seed):
    through_harm(new_relay, proxy, send, seed, 6, Proxy.HARMS)


@pytest.mark.slow
def test_nor_does_any_of_it_while_frames_wait_on_the_disk(lab, new_relay, proxy, send):
    need_a_disk(lab)
    through_harm(new_relay, proxy, send, 1, 3, ("cut", "delay", "flip"), "--spool", "64K")


@pytest.mark.slow
def test_a_connection_that_goes_silent_is_replaced(relay, proxy, send):
    between = proxy(relay, harms=())
    sender = send(between.address, *TRACE)
    await_arrival(relay, sender)
    between.is_mute = True
    assert "has the recording" in sender.tell("tick 998").finish().stderr
    assert_whole(relay.path(sender), 1000)
    assert "it has connected again" in relay.log


@pytest.mark.slow
def test_an_idle_sender_is_not_taken_for_a_stalled_one(new_relay, send):
    relay = new_relay("--stall-timeout", "7s")
    sender = send(relay.address, *TRACE)
    await_arrival(relay, sender)
    time.sleep(12)
    sender.finish()
    assert "refused" not in relay.log and "lost" not in relay.log


@pytest.mark.slow
def test_the_end_waits_for_a_relay_that_comes_back(new_relay, send):
    relay = new_relay()
    sender = send(relay.address, *TRACE)
    await_arrival(relay, sender)
    relay.stop()
    sender.tell("tick 998").process.stdin.close()
    assert "no progress for 10 s" in sender.hear("waiting for the relay")
    relay.start()
    assert sender.finish().status == 0
    assert_whole(relay.path(sender), 1000)


@pytest.mark.slow
def test_late_word_of_the_ctrl_c_that_ended_the_program_does_not_give_up(relay, send):
    sender = send(relay.address, *TRACE)
    await_arrival(relay, sender)
    relay.process.send_signal(signal.SIGSTOP)
    try:
        began = time.monotonic()
        sender.tell("tick 998").process.stdin.close()
        time.sleep(0.3)
        os.killpg(sender.process.pid, signal.SIGINT)
        if time.monotonic() - began > 0.8:
            pytest.skip("the machine stalled until a Ctrl-C counts")
        sender.hear("Ctrl-C gives up")
    finally:
        relay.process.send_signal(signal.SIGCONT)
    assert "has the recording" in sender.finish().stderr
    assert_whole(relay.path(sender), 1000)


@pytest.mark.parametrize(
    ("host", "listens", "cause"),
    [
        ("127.0.0.1", False, "Connection refused"),
        ("127.0.0.1", True, "has not answered"),
        ("never", False, "has not answered"),
        ("unknown", False, "not known"),
    ],
)
def test_without_a_relay_the_program_runs_and_the_recording_stays_here(
    build, send, closed_port, host, listens, cause
):
    if listens:
        closed_port.listen()
    names = {"LD_PRELOAD": build("relay/lookup.c", "-shared", "-fPIC", "-ldl")}
    address = f"{host}:{closed_port.getsockname()[1]}"
    sender = send(address, *TRACE, "--relay-timeout", "100ms", env=names).tell("tick 50000")
    assert forktail.control(sender.path, "enable", "app:tick")  # so the collector's loop runs
    run = sender.finish()
    assert run.status == 0 and cause in run.stderr and f"is in {sender.path} instead" in run.stderr
    assert "50,000  app:tick" in run.stderr
    assert_whole(sender.path, 50_000)


def test_a_name_is_looked_up(build, relay, send):
    names = {"LD_PRELOAD": build("relay/lookup.c", "-shared", "-fPIC", "-ldl")}
    sender = send(f"workstation:{relay.port}", *TRACE, env=names)
    sender.tell("tick 10").finish()
    assert_whole(relay.path(sender), 10)


def resident_bytes(pid):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("RssAnon"))


@pytest.mark.slow
def test_what_overflows_is_counted_and_orphans_nothing(lab, new_relay, send):
    relay = new_relay()
    flags = ["--heap", "--cpu", *TRACE, "--trace-stacks", "app:late", "--spool", "64K"]
    sender = send(relay.address, *flags, parent=Path("/dev/shm"))  # where nothing is spilled
    path = relay.path(sender)
    await_arrival(relay, sender)
    relay.stop()
    sender.tell("tick 1999998", "brood 300")
    forktail.control(sender.path, "snapshot")
    # A stack, a kind of event and its stack, all first seen while there is no room for anything.
    sender.tell("leak", "late", "spin 1100", "brood 1")
    forktail.control(sender.path, "snapshot")
    assert resident_bytes(sender.collector()) < 8 << 20  # the ticks alone are 20 MB
    relay.start()
    wait_until(lambda: "spool-full" in gap_codes(path))
    run = sender.tell("tick 1000", "late").finish()

    recording = forktail.open(path)
    lost = {gap.what: gap.count for gap in recording.gaps() if gap.code == "spool-full"}
    assert lost.keys() == {"events", "cpu", "heap"}
    assert f"{sum(lost.values())} events were left out" in run.stderr
    received, (late,) = ticks(path), recording.events("app:late")
    assert len(received) + 1 + lost["events"] == 2_001_000 + 2
    assert numpy.all(numpy.diff(received) > 0)
    assert list(received[-1000:]) == list(range(2_000_000, 2_001_000))
    trace = forktail.open_trace(path / "events")
    assert trace.count() == len(received) + 1
    assert trace.discarded == lost["events"] and not trace.damage

    assert recording.event_stack(late.fields["forktail_stack"])[0][0].function == "fire_late"
    (leak,) = recording.leaks(kinds=["lost"])
    assert [frame.function for frame in leak.stack[:2]] == ["lose_block", "main"]
    assert all(site.stack and all(f.module for f in site.stack) for site in recording.heap())
    assert not forktail.check_leaks(recording, kinds=["possible"]).passed
    for command in ("report", "tree", "leaks", "heap", "hotspots"):
        assert "spool was full" in lab.forktail(command, path).stdout, command


def test_a_backlog_on_a_sound_link_arrives_whole(new_relay, send):
    """It goes in joined frames."""
    relay = new_relay()
    sender = send(relay.address, *TRACE).tell("tick 1000000")
    wait_until(lambda: len(ticks(relay.path(sender))) == 1_000_000)
    relay.process.send_signal(signal.SIGSTOP)
    sender.tell("tick 2000000")
    forktail.control(sender.path, "snapshot")
    relay.process.send_signal(signal.SIGCONT)
    sender.finish()
    assert_whole(relay.path(sender), 3_000_000)
    assert "refused" not in relay.log
