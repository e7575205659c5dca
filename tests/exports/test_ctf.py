"""The export for LTTng's tools. Both babeltraces judge it, beside the recording's own events."""

import os
import re
import resource
import shutil
import struct
import zlib

import pytest
from ctf.peers import READERS, babeltrace

import forktail
from forktail.errors import InputError

TRACE = f"ust/uid/{os.getuid()}/64-bit"
PASSWORD = "Kq7vZp2Lm9Xw4Rt8"


def printed(path, reader="babeltrace2"):
    """With the two layouts' contexts in one form."""
    text = babeltrace(reader, "--clock-seconds", "--no-delta", path).stdout
    text = re.sub(r"\{ cpu_id = -1 }, |crc32 = \d+, |\bv(?=[pt]id =)", "", text)
    return sorted(text.splitlines())


def values(events):
    return sorted((e.time_ns, e.name, repr(e.fields)) for e in events)


def exported(recording, folder, **options):
    told = forktail.export(recording, folder / "out", "ctf", **options)
    trace = forktail.open_trace(folder / "out")
    assert babeltrace("babeltrace2", folder / "out").stdout.count("\n") == trace.count()
    return told, trace


@pytest.fixture(scope="module")
def forks(studio, build, include):
    program = build("tracing/forks.c", include, "-D_GNU_SOURCE", "-pthread")
    return forktail.record([program, "each"], trace="app:*", output=studio.folder / "forks")


def test_the_layout_and_the_contexts_are_lttngs(lab, forks):
    done = lab.forktail("export", forks.path, "-o", "run.ctf", umask=0o022)
    assert (done.returncode, done.stderr) == (0, "forktail: wrote run.ctf: 12 events\n")
    folder = lab.folder / "run.ctf" / TRACE
    channels = sorted(each.name for each in folder.glob("channel0_*"))
    assert channels[0] == "channel0_0" and {*os.listdir(folder)} == {*channels, "index", "metadata"}
    assert sorted(os.listdir(folder / "index")) == [f"{each}.idx" for each in channels]
    assert {each.stat().st_mode & 0o777 for each in folder.rglob("*")} == {0o644, 0o755}
    trace = forktail.open_trace(folder)
    assert not trace.check().damaged  # which compares the index with the packets
    wanted = {"domain": "ust", "tracer_name": "lttng-ust", "tracer_major": 2, "tracer_minor": 13}
    assert trace.env.items() >= (wanted | {"recorded_by": "forktail"}).items()
    for event in trace.events():
        own = {"vpid": event.fields["pid"], "vtid": event.fields["tid"]}
        assert event.context.items() >= (own | {"cpu_id": -1}).items()
    # Trace Compass asks for context._vtid.
    assert re.search(r"_vpid;\s.* _vtid;\s.* _procname\[17\];", (folder / "metadata").read_text())
    for reader in READERS:
        assert printed(folder, reader) == printed(f"{forks.path}/events", reader)


def test_a_process_is_told_from_the_one_that_it_became_by_exec(forks, tmp_path):
    after = next(each for each in forks.tree()[1:] if each.origin == "exec")
    for process, numbers in ((after.id, [10]), (after.parent, [7, 9]), (after.pid, [7, 9, 10])):
        (folder := tmp_path / str(process)).mkdir()
        _, trace = exported(forks, folder, process=process)
        assert [event.fields["i"] for event in trace.events()] == numbers


def test_a_period_includes_both_its_ends(forks, tmp_path):
    events = list(forks.events())[3:8]
    told, trace = exported(forks, tmp_path, begin_ns=events[0].time_ns, end_ns=events[-1].time_ns)
    assert values(trace.events()) == values(events) and told.totals == {"events": 5}


def test_an_empty_export_opens_and_says_why(forks, tmp_path):
    told, trace = exported(forks, tmp_path, end_ns=forks.start_ns)
    assert trace.count() == 0 and told.notes == [trace.env["forktail_note_1"]]
    assert "no event is of the chosen" in told.notes[0]
    quiet = forktail.record(["true"], trace=True, output=tmp_path / "quiet")
    assert "no tracepoint" in forktail.export(quiet, tmp_path / "quiet.ctf").notes[0]
    assert [printed(tmp_path / "quiet.ctf", reader) for reader in READERS] == [[], []]


def test_nothing_is_overwritten_and_nothing_is_left(forks, later, tmp_path):
    (tmp_path / "file").write_text("mine")
    for recording, path, options, words in (
        (forks, tmp_path, {}, "exists already"),
        (forks, tmp_path / "file", {}, "exists already"),
        (forks, f"{forks.path}/out", {}, "inside the recording"),
        (forks, tmp_path / "a" / "b", {}, "No such file"),
        (forks, tmp_path / "new", {"process": "nobody"}, "no process matches"),
        (forks, tmp_path / "new", {"focus": "main"}, "only by process and time"),
        (later, tmp_path / "new", {}, "record again with --trace"),
    ):
        with pytest.raises(InputError, match=words):
            forktail.export(recording, path, "ctf", **options)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"file": "mine"}
    (tmp_path / "empty").mkdir()
    forktail.export(forks, tmp_path / "empty", "ctf")
    assert os.listdir(tmp_path / "empty") == ["ust"]


@pytest.mark.slow
def test_the_command_refuses_and_cleans_up(lab, forks):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    for flags, options, words in (
        ([], {}, "CTF is a folder"),
        (["-o", "out", "--view", "cpu"], {}, "leave out --view"),
        (["-o", "out"], {"preexec_fn": limit}, "File too large"),
    ):
        done = lab.forktail("export", forks.path, "--format", "ctf", *flags, **options)
        assert done.returncode == 2 and words in done.stderr and not os.listdir(lab.folder)


def integer(size, more=""):
    return f"integer {{ size = {size}; align = 8; {more} }}"


CHARACTER = integer(8, "signed = 1; encoding = UTF8;")
TYPES = f"""
event {{ name = "app:types"; id = 1; loglevel = 0; model.emf.uri = "http://example.test/m";
  fields := struct {{
    {integer(16, "byte_order = be; base = 16;")} _ports[2];
    u8 __words_length; {integer(32, "signed = 1; byte_order = be;")} _words[__words_length];
    floating_point {{ exp_dig = 8; mant_dig = 24; align = 8; }} _ratio;
    enum : {integer(8, "signed = 1;")} {{ "LOW" = -5 ... 0, "ONE" = 1, "SOME" = 2 ... 9 }} _state;
    {CHARACTER} _fixed[32];
    u64 __text_length; {CHARACTER} _text[__text_length];
    string _struct;
}}; }};
event {{ name = "app:pin"; id = 2; loglevel = 14;
  fields := struct {{ u32 _passcode; u32 _password; {CHARACTER} _secret[2]; }}; }};
event {{ name = "app:later"; id = 3;
  fields := struct {{ enum : u8 {{ a }} tag; variant <tag> {{ u8 a; }} choice; }}; }};
"""


def typed(fixed, text):
    numbers = struct.pack(">2HB2i", 80, 443, 2, -1, 7) + struct.pack("<fb", 0.1, -3)
    return 1, numbers + struct.pack("<32sQ", fixed, len(text)) + text + b"end\0"


def rewritten(recording, folder, *packets, drops=()):
    """A copy whose events are of TYPES. A packet is a list of (seconds, id, payload), and a drop
    is (seconds, pid, the total so far)."""
    shutil.copytree(recording.path, copy := folder / "copy")
    text = (copy / "events.copy").read_text().partition("event {")[0] + TYPES
    signature = (copy / "events" / "threads_0").read_bytes()[:24]
    first = next(recording.events())
    start = first.time_ns - recording.event_trace.env["forktail_epoch_ns"]
    for file in (copy / "events").iterdir():
        file.unlink()
    for name in ("events.copy", "events/metadata"):
        (copy / name).write_text(f"{text}/* crc32 {zlib.crc32(text.encode()):08x} */\n")

    def packet(number, times, body, discarded=0):
        bits = 8 * (len(signature) + 52 + len(body))
        head = signature + struct.pack("<6Q", times[0], times[-1], bits, bits, number, discarded)
        return head + struct.pack("<I", zlib.crc32(head + body)) + body

    with open(copy / "events" / "dropped", "wb") as file:
        for number, (seconds, pid, total) in enumerate(drops):
            file.write(packet(number, [start + seconds * 10**9], struct.pack("<i20x", pid), total))
    with open(copy / "events" / "threads_0", "wb") as file:
        for number, events in enumerate(packets):
            times = [start + seconds * 10**9 for seconds, _, _ in events]
            body = struct.pack("<2i16s", first.context["pid"], 77, b"worker")
            for time, (_, id, payload) in zip(times, events, strict=True):
                body += struct.pack("<HI", id, time % 2**32) + payload
            file.write(packet(number, times, body))
    return copy


def test_every_type_of_field_is_declared_as_it_was(forks, tmp_path):
    events = [(0, *typed(b"abc", b"")), (4, *typed(b"x" * 32, "café".encode()))]
    copy = rewritten(forks, tmp_path, events, [(60, *typed(b"", b"a\0"))])
    exported(copy, tmp_path)
    for reader in READERS:
        assert printed(tmp_path / "out", reader) == printed(copy / "events", reader)

    def declared(path):
        details = babeltrace("babeltrace2", path, "-c", "sink.text.details").stdout
        return re.search(r"`app:types` \(ID \d+\):\n(.*?)Event class", details, re.DOTALL)[1]

    assert declared(tmp_path / "out") == declared(copy / "events")
    assert "Emergency" in declared(tmp_path / "out") and "example.test" in declared(copy / "events")


def test_a_masked_value_fits_its_field(forks, tmp_path):
    secret = PASSWORD.encode()
    events = [
        (0, *typed(b"is " + secret, b"login password=" + secret)),
        (1, *typed(b"short\0LeftBehind9", b"plain")),
        (2, 2, struct.pack("<2I2s", 1, 98765432, b"x7")),
    ]
    copy = rewritten(forks, tmp_path, events)
    told, trace = exported(copy, tmp_path)
    changes = [
        {"fixed": "is ***", "text": "login password=***", "_text_length": 18},
        {},
        {"password": 0, "secret": "**"},
    ]
    old = forktail.open(copy).events()
    wanted = [event.fields | change for event, change in zip(old, changes, strict=True)]
    assert [event.fields for event in trace.events()] == wanted
    data = (tmp_path / "out" / TRACE / "channel0_0").read_bytes()
    assert secret not in data and b"LeftBehind9" not in data
    assert told.masked == 3 and "a number that is masked is written as 0" in told.notes


def test_what_cannot_be_copied_is_counted_and_time_may_go_back(forks, tmp_path):
    event = typed(b"", b"")
    copy = rewritten(forks, tmp_path, [(5, *event), (6, 3, b"\0\1"), (7, *event)], [(1, *event)])
    told, trace = exported(copy, tmp_path)
    assert values(trace.events()) == values(forktail.open(copy).events("app:types"))
    assert trace.discarded == 1 and "1 event could not be copied" in told.notes[-1]


def test_each_drop_keeps_its_count_and_its_time(forks, tmp_path):
    first, other = (each.pid for each in forks.tree()[:2])
    drops = [(0, first, 0), (1, first, 5), (2, other, 75), (3, 0, 975)]
    copy = rewritten(forks, tmp_path, [(0, *typed(b"", b""))], drops=drops)

    def told(path):
        warnings = babeltrace("babeltrace2", path).stderr
        return re.findall(r"discarded (\d+) events between (\S+ and \S+)", warnings)

    forktail.export(copy, tmp_path / "all.ctf")
    assert told(tmp_path / "all.ctf") == told(copy / "events")
    forktail.export(copy, tmp_path / "one.ctf", process=first)
    assert [count for count, _ in told(tmp_path / "one.ctf")] == ["5", "900"]


def test_a_damaged_packet_is_a_missing_one(lab, forks):
    event = typed(b"", b"")
    copy = rewritten(forks, lab.folder, *([(seconds, *event)] for seconds in range(3)))
    data = bytearray((stream := copy / "events" / "threads_0").read_bytes())
    data[len(data) // 2 + 30] ^= 1
    stream.write_bytes(data)
    (copy / "events" / "metadata").write_text("damaged too")
    done = lab.forktail("export", copy, "-o", "out.ctf")
    assert done.returncode == 1 and "2 events" in done.stderr and "checksum" in done.stderr
    read = babeltrace("babeltrace2", lab.folder / "out.ctf")
    assert read.stdout.count("app:types") == 2 and "discarded 1 packet" in read.stderr


def test_libc_has_the_names_of_lttngs_wrapper_and_stacks_are_spelled_out(build, include, tmp_path):
    program = build("tracing/allocations.c", include, "-D_GNU_SOURCE", "-fno-builtin")
    options = {"trace": "libc:*", "trace_stacks": "libc:calloc", "output": tmp_path / "r"}
    recording = forktail.record([program], **options)
    told, trace = exported(recording, tmp_path)
    fields = {event.name: list(event.fields) for event in trace.events()}
    assert fields["lttng_ust_libc:malloc"] == ["size", "ptr"]
    assert fields["lttng_ust_libc:posix_memalign"] == ["alignment", "size", "out_ptr"]
    others = {"libc:aligned_alloc", "libc:valloc", "libc:pvalloc", "forktail:stack"}
    assert {name for name in fields if not name.startswith("lttng_ust_libc:")} == others
    stacks = {event.fields["forktail_stack"]: event for event in trace.events("forktail:stack")}
    (leak,) = (event for event in trace.events("*:calloc") if event.fields["size"] == 1001)
    stack = stacks[leak.fields["forktail_stack"]]
    assert (stack.time_ns, stack.context) == (leak.time_ns, leak.context)
    assert re.fullmatch(r"leak at /.*/allocations\.c:9", stack.fields["frames"][0])
    assert stack.fields["complete"] and told.summary.endswith(f"{len(stacks)} stacks")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--trace-buffer", "128K"], ["--flight-recorder", "1M"]])
def test_a_flood_keeps_its_events_and_its_count_of_drops(lab, build, include, flags):
    program = build("tracing/threads.c", include, "-D_GNU_SOURCE", "-pthread")
    lab.forktail("record", "-q", "--trace", "app:*", *flags, "-o", "r", "--", program, "flood")
    recording = forktail.open(lab.folder / "r")
    forktail.export(recording, lab.folder / "out.ctf")
    new, old = forktail.open_trace(lab.folder / "out.ctf"), recording.event_trace
    rows = [
        sorted(zip(*(it[name].tolist() for name in ("time_ns", "thread", "i", tid)), strict=True))
        for it, tid in ((new.columns(), "context.vtid"), (old.columns(), "context.tid"))
    ]
    assert rows[0] == rows[1] and rows[0] and new.discarded == old.discarded
    assert not new.check().damaged
    if "--trace-buffer" in flags:
        assert len(rows[0]) + new.discarded == 1_000_000
