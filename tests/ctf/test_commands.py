"""forktail events, check and repair, as a user runs them."""

import json
import os
import resource
import struct
import subprocess

import pytest
from ctf.builder import EPOCH_NS, Packets, patched, payload, table, tick, write
from support.lab import FORKTAIL

PACKETS = Packets(checksummed=False)
SECOND = 10**9


def forktail(*words, **way):
    way = {"capture_output": True, "text": True, "env": os.environ | {"TZ": "EET-2"}} | way
    return subprocess.run([FORKTAIL, *map(str, words)], **way)


@pytest.fixture
def whole(tmp_path):
    """An event a second, from 00:13:20 on 15 November 2023 in the time zone above."""
    events = [tick(0, 5), table(1, [7])[:2] + struct.pack("<Q", SECOND) + table(1, [7])[10:]]
    later = PACKETS.packet(1, [tick(2, 2 * SECOND), tick(3, 3 * SECOND)], discarded=4)
    write(tmp_path / "whole", PACKETS.metadata, ch_0=PACKETS.packet(0, events) + later)
    return tmp_path / "whole"


@pytest.fixture
def damaged(tmp_path):
    bad = PACKETS.packet(0, [tick(0), patched(table(1, [9]), 14, b"\xff" * 4), tick(2)])
    write(tmp_path / "damaged", PACKETS.metadata, ch_0=bad + PACKETS.packet(1, [tick(3)]))
    return tmp_path / "damaged"


def test_text_and_discarded_events(whole):
    done = forktail(
        "events", whole, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, capture_output=False
    )
    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        "[00:13:20.000000005] (+?.?????????) app:tick: { n = 0 }",
        "[00:13:21.000000000] (+0.999999995) app:table: "
        '{ n = 1, count = 1, sizes = [ [0] = 7 ], names = [ [0] = "size 7" ] }',
        "forktail: ch_0: the tracer discarded 4 events "
        "between 00:13:21.000000000 and 00:13:23.000000000",
        "[00:13:22.000000000] (+1.000000000) app:tick: { n = 2 }",
        "[00:13:23.000000000] (+1.000000000) app:tick: { n = 3 }",
    ]
    dated = forktail("events", "--clock-date", "--clock-gmt", "--no-delta", cwd=whole).stdout
    assert dated.startswith("[2023-11-14 22:13:20.000000005] app:tick")


def test_json_has_a_gap_where_events_were_lost(damaged):
    done = forktail("events", "--json", damaged)
    first, lost, last = map(json.loads, done.stdout.splitlines())
    place = {"context": {}, "trace": ".", "stream": "ch_0"}
    assert first == {"time_ns": EPOCH_NS + 1000, "name": "app:tick", "fields": {"n": 0}} | place
    assert {"process": None, "what": "events", "code": "bad-length"}.items() < lost["gap"].items()
    assert (done.returncode, done.stderr, last["fields"]) == (1, "", {"n": 3})


@pytest.mark.parametrize(
    ("options", "count"),
    [
        (["--name", "*tick", "--name", "app:table"], 4),
        (["--name", "app:ta*"], 1),
        (["--begin", "00:13:21", "--end", "00:13:22.0"], 2),
        (["--begin", "[00:13:21.000000001]"], 2),
        (["--clock-gmt", "--begin", "2023-11-14 22:13:23"], 1),
        (["--end", "1700000000.000000005"], 1),
        (["--begin", "+1", "--end", "+2500ms"], 1),
        (["--begin", "-5"], 4),
        (["--begin", "+1h"], 0),
    ],
)
def test_choosing_events(whole, options, count):
    done = forktail("events", "--count", *options, whole)
    assert (done.returncode, done.stdout) == (0, f"{count}\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            ["events", "--name", "tick", "whole"],
            "no type of event matches 'tick'; the trace has app:tick",
        ),
        (["events", "--begin", "25:00", "whole"], "'25:00' is not a time"),
        (["events", "--begin", "+2", "--end", "+1", "whole"], "--begin is later than --end"),
        (["events", "--begin", "+1", "untimed"], "the trace has no clock"),
        (["check"], "there is no trace or recording in this folder"),
        (["check", "nowhere"], "nowhere does not exist"),
        (["repair", "whole", "-o", "untimed"], "untimed exists already"),
    ],
)
def test_what_cannot_be_done_is_said(whole, words, message):
    write(whole.parent / "untimed", payload("u8 n;"), stream=b"\1")
    done = forktail(*words, cwd=whole.parent)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_strings_cannot_drive_the_terminal_or_break_json(tmp_path):
    fields = "string s; floating_point { exp_dig = 11; mant_dig = 53; } f[2];"
    data = b'\x1b[2J\x01"\xff\xc2\x9b\xc3\xa9\0' + struct.pack("<2d", 0.1 + 0.2, float("nan"))
    write(tmp_path, payload(fields), stream=data)
    assert r's = "\e[2J\x01\"\xff\u009Bé"' in forktail("events", tmp_path).stdout
    row = json.loads(forktail("events", "--json", tmp_path).stdout, parse_constant=pytest.fail)
    assert row["fields"] == {"s": '\x1b[2J\x01"\udcff\x9bé', "f": [0.1 + 0.2, "NaN"]}
    assert row["time_ns"] is None


def test_a_closed_pipe_is_no_error(tmp_path):
    write(tmp_path, payload("u8 n;"), stream=b"\1" * 10**6)
    script = f"set -o pipefail; '{FORKTAIL}' events '{tmp_path}' | head -1"
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "e: { n = 1 }\n", "")


def test_check_names_the_place_and_the_cause(whole, damaged):
    done = forktail("check", damaged)
    assert done.returncode == 1
    assert done.stdout.splitlines()[:6] == [
        "ch_0 at byte 86: bad-length",
        "    A length of 4,294,967,295 is more than the rest of its packet can hold",
        "    In event app:table, field sizes",
        "    47 B lost between 00:13:20.000001000 and 00:13:20.000001002",
        "",
        "Damaged in 1 place, 47 B lost; 2 events can be read",
    ]
    assert "values are unverified" in done.stdout and "likely fault" not in done.stdout
    report = json.loads(forktail("check", "--json", damaged).stdout)
    assert (report["schema"], report["events"], report["checksummed"]) == (1, 2, False)
    expected = {"file": "ch_0", "offset": 86, "bytes": 47, "event": "app:table", "field": "sizes"}
    assert expected.items() < report["damage"][0].items()

    done = forktail("check", "--json", whole)
    report = json.loads(done.stdout)
    assert (done.returncode, report["damage"], report["discarded"]) == (0, [], 4)
    assert [gap["code"] for gap in report["gaps"]] == ["discarded"]


@pytest.mark.parametrize(
    ("declared", "how"),
    [
        ("u64 count;", "fails in its field sizes"),
        ("u32 count; u32 more;", "is followed by a failure"),
    ],
)
def test_check_suspects_the_definition_of_a_type_that_keeps_failing(tmp_path, declared, how):
    sizes = [7] * (declared == "u64 count;")
    events = (
        [tick(n), tick(n + 1), table(n + 2, sizes), tick(n + 3), tick(n + 4)] for n in (0, 9, 20)
    )
    data = b"".join(PACKETS.packet(n, each) for n, each in enumerate(events))
    write(tmp_path, PACKETS.metadata.replace("u32 count;", declared), stream=data)
    words = f"app:table {how} 3 times, so the tracer's definition of that event is the likely fault"
    assert words in forktail("check", tmp_path).stdout


def test_repair(damaged, tmp_path):
    done = forktail("repair", damaged, "-o", tmp_path / "new")
    assert done.returncode == 0
    assert done.stdout.endswith(f"Wrote 2 events to {tmp_path / 'new'}, with the losses marked\n")
    after = forktail("events", tmp_path / "new")
    assert after.stdout == forktail("events", damaged).stdout
    assert "1 packet is missing" in after.stderr


def test_a_recording(lab, build):
    path = lab.record(build("commands/leaks.c"), "all").path
    done = forktail("check", "--json", cwd=path.parent)
    report = json.loads(done.stdout)
    assert (done.returncode, report["checksummed"], report["damage"]) == (0, True, [])
    assert "heap" in report["recorded"]

    (path / "trace/metadata").write_text("spoiled")
    (path / "trace/spare").write_bytes(b"")
    codes = [
        each["code"] for each in json.loads(forktail("check", "--json", path).stdout)["damage"]
    ]
    assert codes == ["bad-metadata", "cut-short"]
    assert forktail("repair", path, "-o", lab.folder / "new").returncode == 0
    old, new = (
        json.loads(forktail("leaks", "--json", p).stdout) for p in (path, lab.folder / "new")
    )
    assert new["leaks"] == old["leaks"] != []


def peak_megabytes(*words):
    child = subprocess.Popen(
        [FORKTAIL, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, child.returncode, usage = os.wait4(child.pid, 0)
    return os.waitstatus_to_exitcode(child.returncode), usage.ru_maxrss / 1024


@pytest.mark.parametrize("length", [2**24 - 100, 2**31])
def test_memory_depends_on_no_number_in_the_file(tmp_path, length):
    """One packet of 3 GiB, with an event that is as large as may be, or claims to be larger."""
    write(tmp_path, payload("u32 n; u8 v[n];"), stream=struct.pack("<IBI", 1, 7, length))
    os.truncate(tmp_path / "stream", 3 << 30)
    # The child starts as a copy of this process, so only what it adds can be seen.
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    status, peak = peak_megabytes("events", "--json", tmp_path)
    assert status == 1 and peak <= max(own + 1, 190)


def test_check_suspects_no_type_when_the_metadata_is_cut_short(tmp_path):
    data = b"".join(PACKETS.packet(n, [tick(2 * n), table(2 * n + 1, [])]) for n in range(5))
    write(tmp_path, PACKETS.metadata[:-30], stream=data)
    text = forktail("check", tmp_path).stdout
    assert text.startswith("metadata: bad-metadata\n    Line 20: the metadata is cut short")
    assert text.count("bad-event-id") == 5 and "likely fault" not in text
