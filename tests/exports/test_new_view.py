"""A new view is one new file. The page and `live` are tested with it in their own folders."""

import re

import pytest
from exports import readers
from support.new_view import add_large_view

# The cache, and the receipts of two workers.
LARGE, LATER = 200_000 + 2 * 3000, 300_000 + 2 * 5000


@pytest.fixture(autouse=True)
def large_view(lab):
    add_large_view(lab)


def exported(lab, recording, name, *flags):
    done = lab.forktail("export", recording.path, "-o", name, *flags)
    assert done.returncode == 0, done.stderr
    return lab.folder / name


def test_it_is_offered_in_its_place(lab):
    for command in ("export", "diff", "report"):
        assert "[cpu|off-cpu|allocated|large|peak|leaks]" in lab.forktail(command, "-h").stdout


def test_folded_and_speedscope(lab, service):
    folded = readers.folded(exported(lab, service, "a.folded", "--view=large"))
    assert folded.total() == LARGE and folded["worker", "main", "lose_receipts"] == 6000
    assert readers.speedscope(exported(lab, service, "a.speedscope", "--view=large")) == folded


def test_pprof(lab, service):
    path = exported(lab, service, "a.pprof", "--view=large")
    assert readers.pprof_total(path, "B") == LARGE
    assert "of 7 total" in readers.go_pprof(path, "-top", "-sample_index=large_objects")


@pytest.mark.parametrize("flags", [[], ["--view=large"]])
def test_perfetto(lab, service, flags):
    trace = readers.Perfetto(exported(lab, service, "a.pftrace", *flags))
    assert sum(each["fields"].get("large_bytes", 0) for each in trace.slices()) == LARGE
    dumps = (d for _, packet in trace.dumps for d in packet.process_dumps if d.heap_name == "large")
    assert sum(sample.self_allocated for dump in dumps for sample in dump.samples) == LARGE


def test_diff(lab, service, later):
    views = {each["view"]: each for each in lab.json("diff", service.path, later.path)["views"]}
    assert (views["large"]["before"], views["large"]["after"]) == (LARGE, LATER)
    done = lab.forktail("diff", service.path, later.path, "--view=large", "--fail-over=10")
    assert done.returncode == 1 and "Large blocks: 201.2 KiB -> 302.7 KiB" in done.stdout


def test_the_terminal(lab, service):
    text = lab.forktail("report", service.path, "--view=large").stdout
    assert re.search(r"(?s)^Large blocks: 201.2 KiB\n.*97.1% .* fill_cache.*6,000 B  lose_r", text)
    document = lab.json("report", service.path, "--view=large")
    shares = {each["function"]: (each["own"], each["total"]) for each in document["functions"]}
    assert document["total"] == LARGE
    assert shares == {
        "fill_cache": (200_000, 200_000),
        "lose_receipts": (6000, 6000),
        "main": (0, LARGE),
    }


def test_sql_and_parquet(lab, service):
    sql = "SELECT function, sum(value) FROM view_large JOIN stacks USING (stack_id) GROUP BY 1"
    for source in (service.path, exported(lab, service, "fleet.parquet")):
        lines = lab.forktail("query", "--csv", f"{sql} ORDER BY 1", source).stdout.splitlines()
        assert lines[1:] == ['"fill_cache",200000', '"lose_receipts",6000']


def test_it_says_why_it_is_empty_and_has_no_periods(lab, service):
    export = "export", "--format=folded", "--view=large"
    run = lab.record("true")
    assert "the large view is empty: no block was large" in lab.forktail(*export, run.path).stderr
    done = lab.forktail(*export, "--begin=+1ms", service.path)
    assert done.returncode == 2 and "the large view is of the whole recording" in done.stderr
