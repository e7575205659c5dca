"""Recordings of other kinds: attached, in progress, scanned, sampled, and of a 32-bit device."""

import json
from xml.etree import ElementTree

import pytest
from exports import readers
from support.kits import build_kit
from support.stepper import KEPT, LOST, attached_stepper

import forktail

pytestmark = pytest.mark.slow

ATTACHED = "blocks from before the attach are not counted"


def findings(recording, folder):
    forktail.export(recording, path := folder / "a.sarif")
    results = json.loads(path.read_text())["runs"][0]["results"]
    return {(each["ruleId"], each["level"]) for each in results}


def test_an_attach_in_progress_then_scanned_then_ended(root_lab, build, later):
    lab, folder = root_lab, root_lab.folder
    sql = "SELECT attached, in_progress, scanned_ns FROM recordings, processes"
    with attached_stepper(lab, build) as attach:
        unscanned = forktail.open(attach.path)
        exported = forktail.export(unscanned, folder / "a.pprof", view="peak")
        assert exported.totals == {"peak": KEPT + LOST}
        comments = readers.go_pprof(folder / "a.pprof", "-comments")
        assert ATTACHED in comments and "the recording is in progress" in comments
        assert findings(unscanned, folder) == {
            ("leak/unfreed", "note"),
            ("leak/unchecked", "error"),
        }
        answer = forktail.query(sql, unscanned)
        assert answer.rows == [(True, True, None)]
        assert answer.notes == [ATTACHED, "recording is still in progress"]

        assert lab.forktail("control", attach.path, "scan").returncode == 0
        scanned = forktail.open(attach.path)
        assert findings(scanned, folder) == {("leak/lost", "error")}
        assert forktail.export(scanned, folder / "a.xml").totals == {"leaks": LOST}
        told = ElementTree.parse(folder / "a.xml").find("testsuite/system-out").text
        assert "p1 was scanned while running" in told
        assert forktail.query(sql, scanned).rows == [(True, True, scanned.scans()[0].time_ns)]
        done = lab.forktail("diff", attach.path, attach.path, "--view", "peak", "--fail-over", "5")
        assert done.returncode == 1 and "the later recording is still in progress" in done.stdout
        ended = attach.stop().recording

    assert all(each.passes(0) for each in forktail.diff(ended, ended).values())
    # Each of these shrank, but only because the two recordings are not alike.
    for before, view, code in ((later, "peak", "late-entry"), (unscanned, "leaks", "not-scanned")):
        found = forktail.diff(before, ended, view)[view]
        assert found.percent < 0 and not found.passes(5)
        assert [gap.code for gap in found.unchecked] == [code]
    assert forktail.export([ended, later], folder / "fleet", "parquet").notes == [
        f"{ATTACHED} in 1 of 2 recordings"
    ]
    assert forktail.query("FROM sites", folder / "fleet").notes == [
        f"{ATTACHED} in 1 of 2 recordings"
    ]


def test_a_packet_that_is_being_written_is_no_damage(root_lab, build):
    with attached_stepper(root_lab, build) as attach:
        recording = forktail.open(attach.path)
        stream = next((attach.path / "events").glob("threads_*"))
        stream.with_name("threads_99").write_bytes(stream.read_bytes()[:-5])
        answer = forktail.query("SELECT name FROM events", recording)
    assert ("app:tick",) in answer.rows and answer.gaps == []


def test_a_sampled_heap_is_marked_everywhere(lab, build, include, later, forktail_run):
    # A worker allocates only 3,000 bytes, and each process must have a sample.
    run = forktail_run([build("exports/service.c", include)], heap_sample=128)
    path, peak = run.recording.path, sum(each.peak_bytes for each in run.recording.usage())
    for name in "a.pprof", "a.folded", "a.speedscope":
        done = lab.forktail("export", path, "-o", name)
        assert "peak heaps ~" in done.stderr and "heap figures are estimates" in done.stderr
    assert readers.pprof_total(lab.folder / "a.pprof", "B") == peak
    assert "(estimated)" in json.loads((lab.folder / "a.speedscope").read_text())["name"]
    forktail.export(path, lab.folder / "a.pftrace")
    slices = readers.Perfetto(lab.folder / "a.pftrace").slices()
    assert sum(each["fields"].get("estimated_peak_bytes", 0) for each in slices) == peak
    assert ("leak/unchecked", "error") in findings(path, lab.folder)
    assert forktail.query("FROM sites", path).notes == ["heap figures are estimates"]

    lines = lab.forktail("diff", path, later.path, "--view", "peak").stdout.splitlines()
    assert lines[0].count("~") == 3 and lines[2].count("~") == 4 and "fill_cache" in lines[2]
    assert "leaks" not in forktail.diff(path, later)
    with pytest.raises(AssertionError, match=r"(?s)The peak heap was ~.*are estimates"):
        run.assert_peak_below("100K")
    with pytest.raises(forktail.InputError, match="cannot be checked for leaks"):
        run.assert_no_leaks()


@pytest.mark.timeout(600)
def test_a_32_bit_collectors_recording(lab, build, include, later):
    build.need("-m32")
    collector, path = build_kit("i386-gnu") / "forktail-collect", lab.new_path()
    parts = ["--heap", "--cpu", "--off-cpu", "--trace", "app:*"]
    program = build("exports/service.c", include, "-m32")
    assert lab.run(collector, *parts, "-o", path, "--", program).returncode == 0
    totals = readers.reported(lab, path)
    assert all(totals.values()) and totals["leaks"] == 6000
    for view, total in totals.items():
        forktail.export(path, out := lab.folder / "a.pprof", view=view)
        assert readers.pprof_total(out, "ns" if "cpu" in view else "B") == total
    forktail.export(path, out := lab.folder / "a.pftrace")
    assert (
        sum(each["fields"].get("leaks_bytes", 0) for each in readers.Perfetto(out).slices()) == 6000
    )
    assert forktail.query('SELECT DISTINCT big FROM "app:done"', path).rows == [(2**64 - 1,)]
    # Functions are matched across architectures too.
    (stack,) = forktail.diff(path, later, "leaks")["leaks"].stacks
    assert (stack.functions, stack.before, stack.after) == (("lose_receipts", "main"), 6000, 10000)
    assert lab.forktail("html", path, "-o", "a.html").returncode == 0
