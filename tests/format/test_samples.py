"""A recording made by any release opens, whole, in this one.

Each sample is of `tests/programs/format/sample.c`, recorded with every part by an ordinary user.
Its binaries are long gone, so this also shows that a recording has its own names.
"""

import tarfile
from pathlib import Path

import pytest

import forktail
from forktail.recording.folder import FORMAT_VERSION

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def recording(request, tmp_path):
    with tarfile.open(SAMPLES / f"version-{request.param}.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return forktail.open(tmp_path / "recording")


def test_it_is_whole(recording):
    assert recording.recorded == ("heap", "cpu", "off-cpu", "trace")
    assert (recording.status, recording.gaps()) == (3, [])
    assert forktail.open_trace(recording.path).check().damaged == 0


def test_the_tree_and_its_leaks(recording):
    assert [(p.parent, p.names, p.end.code) for p in recording.tree()] == [
        (None, ("sample",), 3),
        ("p1", ("sample", "child"), 0),
    ]
    leaks = [(x.process, x.kind, x.bytes, x.stack[0].function) for x in recording.leaks()]
    assert leaks == [("p2", "lost", 200, "lose"), ("p1", "reachable", 100, "main")]
    assert recording.leaks()[0].stack[0].line == 11


def test_its_samples_and_waits(recording):
    hottest = recording.hotspots()[0]
    assert hottest.quality == "complete"
    assert [frame.function for frame in hottest.stack[:2]] == ["spin", "main"]
    assert recording.hotspots(off_cpu=True)[0].stack[0].function == "wait4"


def test_its_tracepoints(recording):
    begin, said, end = recording.events()
    assert (begin.name, said.fields["text"], end.name) == ("app:all_begin", "hello", "app:all_end")
    assert recording.event_stack(said.fields["forktail_stack"])[0][0].function == "main"
    assert [row.max_ns for row in recording.tracepoints() if row.kind == "span"] == [
        end.fields["duration_ns"]
    ]
