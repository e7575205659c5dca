"""What the relay did not take stays on the sender's disk, and can be delivered later."""

import os
import re
import shutil
import signal
import stat
import subprocess

import pytest
from processes.tools import Live
from relay.tools import (
    assert_whole,
    await_acknowledgement,
    gap_codes,
    need_a_disk,
    paste,
    privately,
    ticks,
)
from support.lab import FORKTAIL, wait_until

import forktail
from forktail.installation import COLLECTOR, native_file

TRACE = ("--trace", "app:*")
HASTY = ("--relay-timeout", "100ms")
FRONTS = {"record": [FORKTAIL, "record"], "collect": [native_file(COLLECTOR)]}


@pytest.fixture
def cut_off(new_relay, proxy, send):
    """A sender whose relay has died after taking its first tick."""

    def start(*flags, **options):
        between = proxy(relay := new_relay(), harms=())
        sender = send(between.address, "--heap", *TRACE, *flags, **options).tell("tick 1")
        wait_until(lambda: len(ticks(relay.path(sender))))
        await_acknowledgement(between)
        relay.stop()
        return relay, sender

    return start


@pytest.mark.parametrize(
    ("front", "count"), [("collect", 30), pytest.param("record", 1000, marks=pytest.mark.slow)]
)
def test_every_leak_arrives_by_the_command_that_is_given(
    lab, build, new_relay, proxy, front, count
):
    (lab.folder / "the token").write_text("open sesame\n")
    relay = new_relay("--token-file", "the token")
    between = proxy(relay, harms=())
    flags = ["--heap", "--to", between.address, "--token-file", "the token", *HASTY, "-o", "it's"]
    argv = lab.argv(*FRONTS[front], *flags, build("relay/many_leaks.c"), count)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    sender = Live(subprocess.Popen(argv, **lab.options(**pipes)), lab.folder / "it's")
    assert sender.line() == "ready"
    await_acknowledgement(between)
    relay.stop()
    run = sender.finish()

    (copy,) = relay.folder.glob("*/*")
    assert run.status == 0 and "cut-short" in gap_codes(copy)
    (kept,) = sender.path.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (sender.path, kept)] == [0o700, 0o600]
    assert b"sesame" not in kept.read_bytes() and "sesame" not in run.stderr

    relay.start()
    done = paste(lab, run.stderr)
    assert done.returncode == 0 and not sender.path.exists(), done.stderr
    leaks = forktail.open(copy).leaks(kinds=["lost"])
    assert sorted(leak.bytes for leak in leaks) == list(range(1, count + 1))
    assert {leak.stack[0].function for leak in leaks} == {"lose"} and gap_codes(copy) == []
    assert "holds nothing to send" in paste(lab, run.stderr).stderr


@pytest.mark.slow
def test_what_lies_beyond_damage_is_not_deleted(lab, cut_off):
    relay, sender = cut_off(*HASTY)
    sender.tell("tick 4999").finish()
    kept = bytearray((sender.path / "unsent").read_bytes())
    kept[len(kept) * 2 // 3] ^= 1
    (sender.path / "unsent").write_bytes(kept)

    relay.start()
    done = lab.forktail("resume", sender.path, "--to", relay.address)
    assert done.returncode > 1 and "is damaged" in done.stderr
    assert (sender.path / "unsent").read_bytes() == kept


@pytest.mark.slow
def test_it_joins_a_copy_that_the_relay_has_lost_track_of(lab, cut_off):
    relay, sender = cut_off(*HASTY)
    relay.path(sender).rename(moved := lab.folder / "moved")
    relay.start()
    sender.hear("no longer in the relay's folder")
    sender.tell("tick 4999", "leak").finish()
    shutil.copytree(sender.path, again := lab.folder / "again")
    shutil.copytree(sender.path, torn := lab.folder / "torn")
    os.truncate(torn / "unsent", (torn / "unsent").stat().st_size - 100)

    wrong = lab.forktail("resume", sender.path, "--into", relay.folder)
    assert wrong.returncode == 2 and "is not the beginning" in wrong.stderr
    assert lab.forktail("resume", torn, "--into", moved).returncode == 1 and torn.exists()
    for folder in (sender.path, again):
        assert lab.forktail("resume", folder, "--into", moved).returncode == 0
        assert not folder.exists()
        assert_whole(moved, 5000)
    assert [leak.bytes for leak in forktail.open(moved).leaks(kinds=["lost"])] == [1234]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_the_wait(lab, cut_off, number):
    relay, sender = cut_off("--relay-timeout", "1h")
    collector = sender.collector()
    sender.tell("tick 4999").process.stdin.close()
    sender.hear("Ctrl-C gives up")
    early = lab.forktail("resume", sender.path, "--to", relay.address)
    assert early.returncode and "still being recorded or sent" in early.stderr
    os.kill(collector if number == signal.SIGKILL else sender.process.pid, number)
    run = sender.finish()

    relay.start()
    assert (run.status, paste(lab, run.stderr).returncode) == (0, 0)
    assert_whole(relay.path(sender), 5000)


@pytest.mark.slow
def test_resuming_may_fail_or_be_interrupted(lab, cut_off, proxy):
    relay, sender = cut_off(*HASTY, "--spool", "1M")
    sender.tell("tick 1999999").finish()
    assert lab.forktail("resume", sender.path, "--to", relay.address, *HASTY).returncode

    relay.start()
    slow = proxy(relay, harms=("delay",), every=50_000)
    argv = lab.argv(FORKTAIL, "resume", sender.path, "--to", slow.address)
    with subprocess.Popen(argv, **lab.options()) as first:
        wait_until(lambda: len(ticks(relay.path(sender))) > 100_000)
        first.kill()
    assert len(ticks(relay.path(sender))) < 2_000_000
    assert lab.forktail("resume", sender.path, "--to", relay.address).returncode == 0
    assert_whole(relay.path(sender), 2_000_000)


def test_a_full_spool_goes_to_the_disk(lab, cut_off):
    need_a_disk(lab)
    relay, sender = cut_off("--spool", "64K")
    sender.tell("tick 499999", "brood 50")
    forktail.control(sender.path, "snapshot")
    assert (sender.path / "unsent").stat().st_size > 4 << 20
    relay.start()
    run = sender.tell("tick 500000").finish()

    assert "has the recording" in run.stderr and not sender.path.exists()
    assert_whole(relay.path(sender), 1_000_000)


@pytest.mark.slow
def test_a_relay_whose_disk_stays_full(lab, new_relay, send):
    limited = new_relay(prefix=["prlimit", "--fsize=200000"])
    sender = send(limited.address, *TRACE, *HASTY).tell("tick 1")
    wait_until(lambda: len(ticks(limited.path(sender))))
    sender.tell("tick 99999").hear("the relay cannot write")
    sender.finish()
    limited.stop()

    relay = new_relay(folder=limited.folder)
    assert lab.forktail("resume", sender.path, "--to", relay.address).returncode == 0
    assert_whole(relay.path(sender), 100_000)


def test_without_room_here_it_says_what_is_lost(lab, cut_off):
    (small := lab.folder / "small").mkdir()
    mount = ["sh", "-c", 'mount -t tmpfs -o size=4k none "$0" && exec "$@"', small]
    prefix = [*privately(lab, "--mount"), *mount]
    _, sender = cut_off(*HASTY, prefix=prefix, parent=small)
    run = sender.tell("tick 50000").finish()

    lost = re.search(r"No space left.* s of the recording is lost: \d+ KiB with (\d+)", run.stderr)
    assert run.status == 0 and 49_000 < int(lost[1]) < 50_100, run.stderr
