"""One sender gets a clear refusal, the others carry on, and nothing is written elsewhere."""

import os
import struct

import pytest
from relay.tools import (
    ACK,
    BINARY,
    END,
    FINAL,
    METADATA,
    PACKETS,
    PASSING,
    SERIOUS,
    WELCOME,
    Peer,
    assert_whole,
    frame,
    hello,
    named,
    packets,
    privately,
    texts,
    ticks,
)
from support.lab import wait_until

TRACE = ("--trace", "app:*")


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]


def piece(number, total, offset, data):
    return frame(BINARY, number, struct.pack("<IQQ", 7, total, offset) + data)


REFUSED = {
    "version": ([hello(version=2)], FINAL, "version 2 of the protocol, and the relay 1"),
    "garbage": ([b"GET / HTTP/1.1\r\n\r\n"], PASSING, "garbage"),
    "garbage later": ([hello(), os.urandom(300_000)], PASSING, "garbage"),
    "damaged version": ([flipped(hello(), 4)], PASSING, "checksum"),
    "damaged token": ([flipped(hello(token="t"), 45)], PASSING, "checksum"),
    "huge hello": ([hello(size=2**32 - 1)], FINAL, "too large"),
    "huge frame": ([hello(), frame(PACKETS, 1, size=(16 << 20) + 1)], FINAL, "too large"),
    "no hello": ([packets(1, 0, b"x")], FINAL, "not a hello"),
    "two hellos": ([hello(), hello(acknowledged=1)], FINAL, "no frame of type 1"),
    "short frame": ([hello(), frame(PACKETS, 1, b"abc")], FINAL, "too short"),
    "skipped frame": ([hello(), packets(2, 0, b"x")], FINAL, "cannot follow"),
    "hole": ([hello(), packets(1, 1 << 63, b"x")], FINAL, "goes on from"),
    "hole in a binary": ([hello(), piece(1, 9, 0, b"a"), piece(2, 9, 5, b"b")], FINAL, "not fit"),
    "unknown beginning": ([hello(acknowledged=5)], FINAL, "no longer in the relay's folder"),
    "metadata's name": ([hello(), frame(METADATA, 1, texts("trace", "../x"))], FINAL, "not the"),
    **{
        f"host {host!a:.12}": ([hello(host=host)], FINAL, "the host name")
        for host in ("../x", "..", ".", "", "/x", "a/b", "a\0", "\x1b[2J", "\udcff", "x" * 255)
    },
    "name": ([hello("../../x")], FINAL, "the recording's name '../../x'"),
    **{
        f"file {file}": ([hello(), packets(1, 0, b"x", file)], FINAL, "not the name of a stream")
        for file in ("../../../x", "trace/../../../x", "/x", "symbols", "trace/metadata", ".")
    },
}


@pytest.fixture(scope="module")
def bystander(relay):
    """Sends a byte whenever it is called, on one connection through all the tests."""
    with Peer(relay, hello("bystander")) as peer:
        sent = []

        def go_on():
            sent.append(b"x")
            peer.socket.sendall(packets(len(sent), len(sent) - 1, b"x"))
            peer.until_acknowledged(len(sent))
            path = relay.folder / "board" / "bystander" / "events" / "threads_0"
            assert path.read_bytes() == b"".join(sent)

        yield go_on


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(relay, bystander, case):
    frames, severity, words = REFUSED[case]
    outside = sorted(relay.folder.parent.iterdir())
    with Peer(relay, *frames) as peer:
        found, text = peer.refusal()
    assert found == severity and words in text and text in relay.log
    bystander()
    assert sorted(relay.folder.parent.iterdir()) == outside
    assert os.listdir(relay.folder) == ["board"] and not list(relay.folder.rglob("x"))


def test_links_in_the_folder_are_not_followed(lab, new_relay):
    relay = new_relay()
    (elsewhere := lab.folder / "elsewhere").mkdir()
    (relay.folder / "linked").symlink_to(elsewhere)
    with Peer(relay, hello(host="linked")) as peer:
        assert "cannot write" in peer.refusal()[1]
    with Peer(relay, hello()) as peer:
        assert peer.reply() == (WELCOME, 0, b"board/r")
        (relay.folder / "board" / "r" / "events").symlink_to(elsewhere)
        peer.socket.sendall(packets(1, 0, b"x"))
        assert "cannot write" in peer.refusal()[1]
    assert not os.listdir(elsewhere)


def test_a_stalled_sender_is_dropped_and_may_come_back(new_relay):
    relay, id = new_relay("--stall-timeout", "300ms"), os.urandom(16)
    whole = hello(id=id), packets(1, 0, b"first"), packets(2, 5, b"second")
    with Peer(relay) as mute, Peer(relay, *whole[:2], whole[2][:-3]) as halting:
        assert "stalled" in mute.refusal()[1] and "stalled" in halting.refusal()[1]
    with Peer(relay, whole[0], whole[2]) as peer:
        assert peer.reply()[:2] == (WELCOME, 1)
        peer.until_acknowledged(2)
    assert (relay.folder / "board/r/events/threads_0").read_bytes() == b"firstsecond"


def test_frames_that_come_again_after_a_restart_change_nothing(new_relay):
    relay, id = new_relay(), os.urandom(16)
    names = texts("events", "events.copy")
    frames = [
        piece(1, 4, 0, b"ab"),
        frame(METADATA, 2, names + b"old"),
        piece(3, 4, 2, b"cd"),
        packets(4, 0, b"one"),
        frame(METADATA, 5, names + b"newer"),
        packets(6, 3, b"two"),
        frame(END, 7),
    ]
    folder = relay.folder / "board" / "r"
    with Peer(relay, hello(id=id), *frames[:6]) as peer:
        peer.until_acknowledged(6)
        relay.stop()
    os.truncate(folder / "events" / "threads_0", 4)  # as by a kill in the middle of a write
    relay.start()
    with Peer(relay, hello(id=id, acknowledged=1), *frames[1:4]) as peer:
        peer.until_acknowledged(4)
        assert (folder / "events" / "metadata").read_bytes() == b"newer"
        peer.socket.sendall(b"".join(frames[4:]))
        peer.until_acknowledged(7)
    with Peer(relay, hello(id=id, acknowledged=6), frames[6]) as peer:  # it missed that
        assert [peer.reply()[:2], peer.reply()[:2]] == [(WELCOME, 6), (ACK, 7)]
    files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.glob("*/*")}
    assert files == {
        "binaries/7": b"abcd",
        "events/metadata": b"newer",
        "events/threads_0": b"onetwo",
    }


def test_nothing_is_acknowledged_that_the_disk_has_not_taken(lab, build, new_relay):
    shim = build("relay/failing_sync.c", "-shared", "-fPIC")
    relay, id = new_relay(env={"LD_PRELOAD": shim}), os.urandom(16)
    (lab.folder / "sync-fails").touch()
    with Peer(relay, hello(id=id), packets(1, 0, b"x")) as peer:
        assert peer.reply()[0] == WELCOME
        while (reply := peer.reply())[0] == ACK:
            assert reply[1] == 0
        assert reply[2][0] == SERIOUS and b"Input/output error" in reply[2]
    (lab.folder / "sync-fails").unlink()
    with Peer(relay, hello(id=id), packets(1, 0, b"x")) as peer:
        assert peer.reply()[:2] == (WELCOME, 0)
        peer.until_acknowledged(1)


def test_a_wrong_or_missing_token(new_relay, send):
    relay = new_relay(env={"FORKTAIL_TOKEN": "right"})
    for token, words in (("wrong", "the token is wrong"), ("", "needs a token")):
        sender = send(relay.address, *TRACE, env={"FORKTAIL_TOKEN": token})
        assert words in sender.hear("refused")  # while the program runs
        run = sender.tell("tick 5").finish()
        assert run.status == 0 and len(ticks(sender.path)) == 5
    assert not os.listdir(relay.folder)


def test_a_machine_with_a_bad_name(lab, relay, send):
    sender = send(relay.address, *TRACE, prefix=named(lab, "../x"))
    assert "the host name '../x' cannot be a folder's" in sender.hear("refused")
    assert sender.finish().status == 0 and not (relay.folder.parent / "x").exists()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n", "may be no forktail relay"),
        (frame(WELCOME, 0, b"a/b", version=2), "speaks version 2"),
        (frame(WELCOME, 99, b"a/b"), "does not keep to the protocol"),
    ],
    ids=["garbage", "version", "claims too much"],
)
def test_a_peer_that_is_no_relay(send, closed_port, reply, words):
    closed_port.listen()
    sender = send(f"127.0.0.1:{closed_port.getsockname()[1]}", *TRACE, "--relay-timeout", "0")
    sender.tell("tick 5")
    with closed_port.accept()[0] as connection:
        connection.sendall(reply)
        while connection.recv(4096):
            pass
    assert words in sender.finish().stderr and len(ticks(sender.path)) == 5


def test_a_full_disk_is_a_refusal_until_there_is_space(lab, new_relay, send):
    (small := lab.folder / "small").mkdir()
    script = 'mount -t tmpfs -o size=3m tmpfs "$0" && head -c 2M /dev/zero >"$0/fill" && exec "$@"'
    prefix = [*privately(lab, "--mount"), "sh", "-c", script, small]
    relay = new_relay(prefix=prefix, folder=small)
    relay.folder = lab.folder.joinpath(f"/proc/{relay.process.pid}/root{small}")
    sender = send(relay.address, *TRACE).tell("tick 200000")
    assert "No space left on device; free some space" in sender.hear("refused")
    assert 0 < len(ticks(relay.path(sender))) < 200_000
    (relay.folder / "fill").unlink()
    assert "has the recording" in sender.finish().stderr
    assert_whole(relay.path(sender), 200_000)


def test_a_sender_that_cannot_be_written_holds_up_no_other(new_relay, send):
    relay = new_relay(prefix=["sh", "-c", 'ulimit -f 1000; exec "$@"', "sh"])
    large = send(relay.address, *TRACE, "--relay-timeout", "0").tell("tick 200000")
    assert "File too large" in large.hear("refused")
    small = send(relay.address, *TRACE)
    small.tell("tick 100").finish()
    assert_whole(relay.path(small), 100)
    assert "are kept in" in large.finish().stderr
    wait_until(lambda: relay.log.count("File too large") == 1)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("record --to nowhere -- true", 125, "write it as host:5400"),
        ("record --to :0 -- true", 125, "port 0"),
        ("record --to {} --spool 1K -- true", 125, "at least 64K"),
        ("record --spool 1M -- true", 125, "need --to"),
        ("record --to {} --fail-on-leak -- true", 125, "where the relay is"),
        ("record --to {} --token-file absent -- true", 125, "absent cannot be read"),
        ("record --to {} --token-file /dev/null -- true", 125, "is empty"),
        ("relay -o out --listen 0 --token-file /bin/sh", 2, "holds no token"),
        ("relay -o out --listen {}", 2, "Address already in use"),
        ("relay -o /dev/null --listen 0", 2, "it is not a folder"),
    ],
)
def test_bad_arguments(lab, relay, arguments, status, words):
    done = lab.forktail(*arguments.format(relay.address).split())
    assert done.returncode == status and words in done.stderr
    assert not os.listdir(lab.folder)
