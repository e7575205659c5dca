"""Memory across workers: summed peaks, one row for a shared site, and the parts of RSS."""

import json
import re
import subprocess
from contextlib import closing

import pytest
from attach.tools import Attach
from support.commands import answer, printed
from support.lab import wait_until
from support.workers import STEP_SECONDS, STEPS, stepped_workers

import forktail
from forktail.bulk import column
from forktail.recording.heap.totals import COUNTERS, Totals
from forktail.wording.numbers import rate, size

MIB = 1 << 20


def test_the_peaks_of_children_in_turn_are_called_a_sum_in_every_output(lab, build, tmp_path):
    recording = lab.record(build("growth/workers.c"), "turns").recording
    said = "the sum of 3 processes' own peaks"

    assert "Peak heap: 8.0 MiB" in printed("report", recording.path)
    text = printed("report", recording.path, "--view=peak")
    assert text.startswith("Sum of peak heaps: 24.0 MiB") and said in text
    assert said in printed("diff", recording.path, recording.path, "--view=peak")
    for name in ("a.folded", "a.pprof", "a.pftrace", "a.speedscope"):
        exported = forktail.export(recording, tmp_path / name, view="peak")
        assert "Sum of peak heaps 24.0 MiB" in exported.summary
        assert any(said in note for note in exported.notes)
    assert "sum of peak heaps" in json.loads((tmp_path / "a.speedscope").read_text())["name"]
    one = forktail.export(recording, tmp_path / "one.folded", view="peak", process="p2")
    assert (one.summary, one.notes) == ("Peak heap 8.0 MiB", [])


def test_a_peak_is_never_below_the_end():
    def totals(live, peak):
        zeros = dict.fromkeys(COUNTERS, column([0, 0]))
        figures = {"live_bytes": column(live), "peak_bytes": column(peak)}
        return list(Totals(**zeros | figures, site=column([1, 2])).with_true_peak().peak_bytes)

    assert totals(live=[385, 0], peak=[372, 9]) == [385, 0]
    assert totals(live=[385, 0], peak=[372, 90]) == [372, 90]


@pytest.mark.slow
def test_an_attached_service_has_the_same_figures_everywhere(root_lab, build):
    with subprocess.Popen([build("growth/service.c"), "100", "leak"]) as service:
        try:
            with closing(Attach(root_lab, "-q", "--heap", "-p", service.pid)) as attach:
                wait_until(lambda: any(it.live_blocks for it in forktail.open(attach.path).heap()))
                recording = attach.stop().recording
        finally:
            service.kill()
    (usage,), (last,) = recording.usage(), recording.comparisons()

    assert usage.peak_bytes >= max(each.heap_bytes for each in usage.timeline)
    assert usage.timeline[-1].heap_bytes == last.end.heap_bytes == usage.live_bytes
    assert last.end.time_ns <= recording.end_ns
    (period,) = recording.periods(end_ns=recording.end_ns)
    assert (period.live_bytes, period.peak_bytes) == (usage.live_bytes, usage.peak_bytes)


def test_a_site_of_three_workers_is_one_row_and_the_summary_has_both_rates(lab, build):
    recording = stepped_workers(lab, build, "leak")
    text = printed("heap", recording.path, "--growth")

    assert len(answer("heap", recording.path, "--growth")["sites"]) == 6
    rows = re.findall(r"growing in the heap of (.*?): .* to (.*?)  ", text)
    assert rows == [("3 processes", size(3 * STEPS * each)) for each in (3000, 1000)]
    (much, _), (little, _) = recording.shared_growth(top=5)
    assert much.bytes_per_second == pytest.approx(3 * 3000 / STEP_SECONDS, rel=0.2)
    assert much.timeline[-1][1] == much.end_bytes == 3 * little.end_bytes

    whole = sum(each.heap.bytes_per_second for each in recording.trends() if each.heap)
    assert whole == pytest.approx(3 * 4000 / STEP_SECONDS, rel=0.2)
    summary = printed("report", recording.path)
    assert f"Growing at {rate(much.bytes_per_second)} in 3 processes" in summary
    assert f"one site; the whole heap of 3 processes: {rate(whole)}" in summary

    focused = printed("heap", recording.path, "--growth", "--focus=leak_little")
    assert focused.count("growing in the heap") == 1 and "leak_much" not in focused
    merged = recording.changes("p2", hide="leak_*")
    assert [each.stack[0].function for each in merged] == ["work", "work"]


def test_shared_memory_is_no_fragmentation_and_is_among_the_mappings(lab, build):
    recording = stepped_workers(lab, build, "shared")
    (usage,), (trends,) = recording.usage("p2"), recording.trends("p2")

    fullest = max(usage.timeline, key=lambda each: each.shared_bytes or 0)
    assert fullest.shared_bytes == pytest.approx(STEPS * MIB / 4, abs=MIB)
    assert fullest.private_bytes + fullest.shared_bytes + fullest.file_bytes == fullest.rss_bytes
    assert usage.shared_mappings == (forktail.SharedMapping("/dev/zero", 24 * MIB),)
    assert (trends.rss_outgrows_heap, trends.rss_rises_in) == (True, "shared")
    for flags in ([], ["--growth"]):
        text = printed("heap", recording.path, *flags)
        assert "That is shared memory" in text and "fragmentation" not in text
    text = printed("heap", recording.path)
    assert "24.0 MiB of shared memory (anonymous)\n    mapped by 3 processes" in text
    assert re.search(r"private, [\d.]+ MiB shared, .* file-backed", text)
    sql = "SELECT max(shared_bytes) FROM memory WHERE process = 'p2'"
    assert forktail.query(sql, recording).rows == [(fullest.shared_bytes,)]


def test_rss_that_rises_by_huge_pages_outgrows_the_heap(lab, build):
    (trends,) = stepped_workers(lab, build, "chunks").trends("p2")

    assert (trends.rss.shape, trends.rss_rises_in) == ("stepwise", "shared")


@pytest.mark.slow
def test_pages_of_a_mapped_file_are_no_fragmentation(lab, build):
    path = lab.folder / "data"
    # One large write leaves pages of whatever sizes are free, and each is mapped whole.
    with path.open("wb", buffering=0) as file:
        for _ in range(24 * MIB // 4096):
            file.write(bytes(4096))
    recording = stepped_workers(lab, build, "file", path)

    is_in_memory = "tmpfs" in lab.run("stat", "-f", "-c%T", path).stdout
    assert recording.trends("p2")[0].rss_rises_in == ("shared" if is_in_memory else "file")
    assert "fragmentation" not in printed("heap", recording.path, "--growth")
