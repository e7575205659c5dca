"""Large recordings go through numpy, C and narrow columns. They must read as small ones do."""

import dataclasses
import gzip
import pickle

import duckdb
import pytest

import forktail
from forktail import bulk
from forktail.analysis.views import registry
from forktail.html import recording_page
from forktail.recording.heap import origins
from forktail.recording.load import contents


def outputs(path, folder):
    folder.mkdir()
    recording = forktail.open(path)
    found = {
        "leaks": recording.leaks(),
        "sites": recording.heap(),
        "hotspots": recording.hotspots(),
        "page": recording_page(recording).html,
        "diff": {name: it.stacks for name, it in forktail.diff(recording, recording).items()},
    }
    jobs = [(f, view) for f in ("pprof", "folded", "speedscope") for view in registry()]
    for format, view in [*jobs, ("perfetto", None), ("sarif", None), ("junit", None)]:
        forktail.export(recording, folder / "out", format, view=view)
        content = (folder / "out").read_bytes()
        found[format, view] = gzip.decompress(content) if format == "pprof" else content
    for table in ("sites", "leaks", "samples", "waits", "stacks", "frames"):
        found["table", table] = forktail.query(f"FROM {table} ORDER BY ALL", recording).rows
    forktail.export(recording, folder / "tables", "parquet")
    for table in ("stacks", "frames"):
        files = f"'{folder}/tables/{table}/*/*/*.parquet'"
        with duckdb.connect() as connection:
            rows = connection.sql(f"FROM {files} ORDER BY ALL")
            found["parquet", table] = list(map(str, rows.types)), rows.fetchall()
    return found


@pytest.fixture
def recorded(lab, build):
    service = build("exports/service.c", lab.forktail("cflags").stdout.strip())
    script = f"{build('stacks/branches.c')} 300; {service}"
    return lab.record("sh", "-c", script, flags=["-q", "--cpu", "--off-cpu"])


def test_both_ways_give_the_same(recorded, tmp_path, monkeypatch):
    plain = outputs(recorded.path, tmp_path / "plain")
    assert sum(leak.bytes == 16 for leak in plain["leaks"]) == 300 and plain["hotspots"]
    monkeypatch.setattr(bulk, "LONG", 1)
    monkeypatch.setattr(contents, "_MANY_FRAMES", 0)
    monkeypatch.setattr(origins, "_SITES_AT_ONCE", 7)
    long = outputs(recorded.path, tmp_path / "long")
    assert [key for key in plain if plain[key] != long[key]] == []


def test_each_of_many_stacks_is_its_own_leak(lab, build):
    count = 70_000
    run = lab.record(build("stacks/branches.c"), count)
    done = lab.forktail("export", "--format=folded", "--view=leaks", run.path)
    calls = (("left", "right")[n >> bit & 1] for n in range(count) for bit in range(20))
    paths = zip(*[calls] * 20, strict=True)
    assert done.stdout.splitlines() == sorted(f"branches;main;left;{';'.join(p)} 16" for p in paths)
    assert f"in {count - 20:,} stacks" in lab.forktail("leaks", run.path).stdout


def test_what_callers_get_are_plain_values(recorded):
    def results(it):
        return [it.leaks(), it.hotspots(), forktail.check_leaks(it), forktail.diff(it, it)]

    found = results(recorded.recording)
    assert pickle.loads(pickle.dumps(found)) == found == results(forktail.open(recorded.path))
    assert len(dataclasses.asdict(found[2])["leaks"]) > 300 and "left" in repr(found[2])
