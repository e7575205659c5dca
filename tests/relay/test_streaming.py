"""A recording that goes through a relay is the one that would have been written."""

import asyncio
import json
import os
import signal
import socket
import subprocess

import pytest
from relay.tools import HOST, assert_whole, gap_codes, privately, ticks
from support.lab import FORKTAIL, need, wait_until

import forktail
from forktail.capture.plan import Plan
from forktail.relay import Receiver

TRACE = ("--trace", "app:*")
TOKEN = "a-token-of-this-test"


def test_heap_cpu_and_events_arrive(lab, relay, send):
    sender = send(relay.address).tell("tick 5000", "leak", "spin 100", "brood 2")
    run, path = sender.finish(), relay.path(sender)

    assert run.status == 0 and f"has the recording as {HOST}/{path.name}" in run.stderr
    assert not sender.path.exists()
    assert f"{path} is complete" in relay.log
    assert_whole(path, 5000)
    recording = forktail.open(path)
    (leak,) = recording.leaks(kinds=["lost"])
    assert (leak.bytes, leak.stack[0].function) == (1234, "lose_block")
    assert len(recording.tree()) == 3
    assert any(frame.function == "spin" for each in recording.hotspots() for frame in each.stack)
    assert forktail.open_trace(path / "events").env["hostname"] == HOST
    assert not any(each.stat().st_mode & 0o077 for each in (path, *path.rglob("*")))
    need("babeltrace2")
    assert lab.run("babeltrace2", path / "events").stdout.count("app:tick") == 5000


def test_it_is_read_followed_and_controlled_while_it_grows(lab, relay, send):
    sender = send(relay.address, "--heap", *TRACE).tell("tick 3", "leak")
    path = relay.path(sender)
    wait_until(lambda: len(ticks(path)) == 3)
    argv = [FORKTAIL, "events", "--follow", "--json", path]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, **lab.options()) as follower:
        assert gap_codes(path) == ["in-progress"]
        assert 1234 in [site.live_bytes for site in forktail.open(path).heap()]

        assert forktail.control(path, "disable", "app:tick")
        sender.tell("tick 10")
        assert forktail.control(path, "enable", "app:tick")
        sender.tell("tick 1")
        assert json.loads(follower.stdout.readline())["fields"] == {"i": 0}
        forktail.control(path, "stop")
        assert forktail.open(path).ended_by == "control"
        assert [json.loads(line)["fields"]["i"] for line in follower.stdout] == [1, 2, 13]
    assert sender.tell("tick 1").finish().status == 0
    assert not (path / "control").exists()


def test_senders_of_one_name_get_a_folder_each(lab, relay, device):
    arguments = Plan(command=["x"], trace=True).collector_arguments()
    senders = []
    for count in range(1, 21):
        (folder := lab.folder / str(count) / "same").mkdir(parents=True)
        argv = [*arguments, f"--to={relay.address}", f"--output={folder}", "--", device()]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        senders.append(subprocess.Popen(argv, text=True, **pipes))
        print(f"tick {count}", file=senders[-1].stdin, flush=True)
    wait_until(lambda: len(list(relay.folder.glob("*/same*/events"))) == 20)
    for count, sender in enumerate(senders, 1):
        (sent,) = (line for line in sender.communicate()[1].splitlines() if line[:5] == "sent ")
        assert list(ticks(relay.folder / sent.split()[-1])) == list(range(count))


def test_a_command_that_fails_keeps_its_status_and_one_that_is_missing_leaves_nothing(lab, relay):
    record = ["record", "-q", "--to", relay.address]
    done = lab.forktail(*record, "--", "sh", "-c", "exit 3")
    assert (done.returncode, done.stderr) == (3, "")
    assert forktail.open(*relay.folder.glob("*/forktail-sh-*")).status == 3
    assert lab.forktail(*record, "--", "absent").returncode == 127
    assert not list(relay.folder.glob("*/forktail-absent-*")) and not os.listdir(lab.folder)


def test_an_attach_and_a_flight_recorder(lab, relay, send):
    sender = send(relay.address, *TRACE, "--flight-recorder", "64K").tell("tick 100000")
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        flags = ["--to", relay.address, "-o", "attached", "--duration", "200ms"]
        done = lab.forktail("record", *flags, "-p", busy.pid)
        busy.kill()
    assert done.returncode == 0 and forktail.open(relay.folder / HOST / "attached").hotspots()
    sender.finish()
    kept = ticks(relay.path(sender))
    assert 0 < len(kept) < 10_000 and kept[-1] == 99_999


def test_in_the_background(lab, relay, device):
    flags = ["--background", "--to", relay.address, "-o", "service"]
    done = lab.forktail("record", *flags, "--", device(), input="tick 1000\n")
    assert done.returncode == 0 and "has the recording" in done.stderr
    assert_whole(relay.folder / HOST / "service", 1000)


@pytest.mark.parametrize("source", ["file", "variable"])
def test_the_token_is_in_neither_the_program_nor_the_recording(lab, new_relay, source):
    (lab.folder / "token").write_text(f"{TOKEN}\r\n", encoding="utf-8-sig")
    relay = new_relay("--token-file", "token")
    flags = ["--token-file", "token"] if source == "file" else []
    script = "env; cat /proc/$$/environ /proc/$PPID/environ /proc/$PPID/cmdline; ls /proc/$$/fd"
    variables = {"FORKTAIL_TOKEN": f"{TOKEN}, stale" if flags else TOKEN}
    done = lab.forktail(
        "record", "--to", relay.address, *flags, "--", "sh", "-c", script, env=variables
    )
    assert "has the recording" in done.stderr
    assert TOKEN not in done.stdout + done.stderr + relay.log
    assert done.stdout.rpartition("\0")[2].split() == ["0", "1", "2"]
    files = [each for each in relay.folder.rglob("*") if each.is_file()]
    assert files and not any(TOKEN.encode() in each.read_bytes() for each in files)


def test_other_addresses_than_the_loopback_need_a_token(lab):
    relay = [*privately(lab, "--net"), FORKTAIL, "relay", "-o", "out", "--listen", "0.0.0.0:0"]
    done = lab.run(*relay)
    assert done.returncode == 2 and "needs a token" in done.stderr
    options = lab.options({"FORKTAIL_TOKEN": TOKEN}, stderr=subprocess.PIPE)
    with subprocess.Popen(relay, **options) as process:
        line = process.stderr.readline()
        process.send_signal(signal.SIGINT)
    assert "listening on 0.0.0.0:" in line and process.returncode == 0
    assert "[default: 127.0.0.1:5400]" in " ".join(lab.forktail("relay", "-h").stdout.split())


@pytest.mark.parametrize("way", ["standard streams", "socket"])
def test_over_descriptors(lab, device, way):
    """As through ssh. The program gets neither of them."""
    here, there = lab.folder / "here", lab.folder / "there"
    here.mkdir(), there.mkdir()
    script = f"cat; echo printed; ls /proc/$$/fd; echo tick 300000 | {device()}"
    argv = [*Plan(command=["x"], trace=True).collector_arguments(), f"--output={there}"]
    near, far = socket.socketpair()
    if way == "socket":
        argv.append(f"--to-fds={far.fileno()},{far.fileno()}")
        streams = {"stdin": subprocess.DEVNULL, "stdout": 2, "pass_fds": [far.fileno()]}
        script = f"exec >&2; {script}"
    else:
        argv.append("--to-fds=0,1")
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    async def receive(*descriptors):
        receiver = Receiver(str(here), single=True)
        outcome = await receiver.receive(*(each.fileno() for each in descriptors))
        await receiver.close()
        return outcome

    command = [*argv, "--", "sh", "-c", script]
    with near, subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **streams) as process:
        far.close()
        ends = (near, near) if way == "socket" else (process.stdout, process.stdin)
        outcome = asyncio.run(receive(*ends))
        said = process.stderr.read()
    assert (outcome.path, outcome.problem) == (str(here), None)
    # The collector's reports share this pipe, and fall anywhere among the program's lines.
    printed = [line for line in said.splitlines() if line == "printed" or line.isdigit()]
    assert printed == ["printed", "0", "1", "2"] and "sent the receiver has" in said
    assert_whole(here, 300_000)
    assert not there.exists()
