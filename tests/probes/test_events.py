"""forktail events on a recording's tracepoints: whole, with stacks, as they come, or listed."""

import json
import os
import pty
import shutil
import subprocess

import pytest
from support.lab import FORKTAIL, need, wait_until


@pytest.fixture
def lines(lab, build):
    return build("probes/lines.c", lab.forktail("cflags").stdout.strip())


def record(lab, lines, *flags):
    done = lab.forktail("record", "-q", "-o", "rec", *flags, "--", lines, input="one !two")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("reader", ["babeltrace", "babeltrace2"])
def test_a_whole_recording_has_the_events_that_babeltrace_finds(lab, lines, reader):
    need(reader)
    record(lab, lines)
    ours, theirs = lab.forktail("events", "rec"), lab.run(reader, "rec")

    assert (ours.returncode, ours.stderr, theirs.stderr) == (0, "", "")
    names = [sorted(line.split()[3] for line in x.stdout.splitlines()) for x in (ours, theirs)]
    assert names[0] == names[1] and {"talk:line:", "forktail:verdicts:"} <= set(names[0])


def test_a_terminal_gets_only_the_tracepoints(lab, lines):
    record(lab, lines)
    master, terminal = pty.openpty()
    subprocess.run([FORKTAIL, "events"], **lab.options(stdout=terminal), check=True)
    text = os.read(master, 65536).decode()
    os.close(master), os.close(terminal)

    assert text.count("talk:") == 5 and "forktail:" not in text


def test_either_copy_of_their_metadata_will_do(lab, lines):
    record(lab, lines, "--trace", "*")
    path = lab.folder / "rec/events/metadata"
    path.write_bytes(path.read_bytes().replace(b"string", b"u64"))
    done = lab.forktail("events", "rec", "--name", "talk:line")

    assert done.returncode == 1 and "events/metadata" in done.stderr
    assert 'text = "!two"' in done.stdout


def test_stacks_are_printed_under_their_events(lab, lines):
    record(lab, lines, "--trace", "talk:*", "--trace-stacks", "talk:line")
    text = lab.forktail("events", "rec/events").stdout
    rows = list(map(json.loads, lab.forktail("events", "rec/events", "--json").stdout.splitlines()))

    assert text.count("/* where it is heard */") == 2
    stacks = [[f["function"] for f in row["stack"][:2]] for row in rows if "stack" in row]
    assert stacks == [["hear", "main"]] * 2
    assert all(row["complete"] for row in rows if "stack" in row)


def test_follow_shows_each_event_once_as_it_comes_and_ends_with_the_recording(lab, lines):
    argv = [FORKTAIL, "record", "-q", "--trace", "*", "--trace-stacks", "*:shout", "-o", "rec"]
    with subprocess.Popen([*argv, "--", lines], **lab.options(stdin=subprocess.PIPE)) as recorder:
        wait_until((lab.folder / "rec/control").exists)
        argv = [FORKTAIL, "events", "--follow", "--json", "rec"]
        with subprocess.Popen(argv, **lab.options(stdout=subprocess.PIPE)) as follower:

            def say(word, count):
                print(word, file=recorder.stdin, flush=True)
                return [json.loads(follower.stdout.readline()) for _ in range(count)]

            assert [row["name"] for row in say("one", 2)] == ["talk:all_begin", "talk:line"]
            line, shout = say("!two", 2)  # of a type that the metadata did not have
            recorder.stdin.close()
            rest = [json.loads(line)["name"] for line in follower.stdout]

    assert (line["fields"], shout["stack"][0]["function"]) == ({"text": "!two"}, "main")
    assert (rest, follower.returncode) == (["talk:all_end"], 0)


def test_follow_waits_for_the_rest_of_a_packet_in_any_trace(lab, lines):
    record(lab, lines, "--trace", "*")
    growing = shutil.copytree(lab.folder / "rec/trace", lab.folder / "growing")
    whole = (growing / "processes").read_bytes()
    (growing / "processes").write_bytes(whole[:-9])
    argv = [FORKTAIL, "events", "--follow", "--name", "*recording_end", "--json", growing]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, **lab.options(**pipes)) as follower:
        first = {json.loads(follower.stdout.readline())["stream"] for _ in range(3)}
        with open(growing / "processes", "ab") as file:
            file.write(whole[-9:])
        last = json.loads(follower.stdout.readline())["stream"]
        follower.terminate()

        assert (first, last, follower.stderr.read()) == ({"heap", "cpu", "spare"}, "processes", "")


def test_list(lab, lines, build):
    text = lab.forktail("events", "--list", lines).stdout
    assert [line.split() for line in text.splitlines()] == [
        ["talk:all", "span"],
        ["talk:line", "event", "text:", "str"],
        ["talk:shout", "error", "raw:", "x8[],", "mood:", "enum"],
    ]
    build.need("-include", "sys/sdt.h", what="sys/sdt.h")
    (row,) = lab.json("events", "--list", build("probes/usdt.c"), "--name", "*order")["tracepoints"]
    assert (row["name"], row["kind"]) == ("usdt:shop:order", "usdt")
    assert [field["type"] for field in row["fields"]] == ["i32", "i8", "u64", "i32"]


@pytest.mark.parametrize("name", ["absent", ".", __file__])
def test_list_of_what_is_no_binary(lab, name):
    done = lab.forktail("events", "--list", name)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_damage_among_them_is_a_finding_of_the_report(lab, lines):
    record(lab, lines, "--trace", "*")
    path = lab.folder / "rec/events/threads_0"
    data = path.read_bytes()
    path.write_bytes(data.replace(b"one", b"two"))
    # An early flush gives the span's beginning a packet of its own.
    packet = data.rindex(data[:20], 0, data.index(b"one"))
    done = lab.forktail("report", "rec")

    assert done.returncode == 1 and f"damaged: events/threads_0 at byte {packet}:" in done.stdout
