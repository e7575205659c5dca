"""A period has only the allocations that were made in it, or says how many it may have."""

import itertools
import os
import shutil
import subprocess
import time
from collections import Counter

import pytest
from support.commands import printed
from support.lab import FORKTAIL, Lab, wait_until

import forktail
from forktail.capture.control import refresh

MIB = 1 << 20
# `spread` has many more sites than a reading has room for, and `take` is used twice.
PHASES = ("spread 1", "take 3", "", "other 5000 give", "take 2 spread 2")
MADE = ({"spread": 1024}, {"take": 3}, {}, {"other": 5000}, {"take": 2, "spread": 1024})


@pytest.fixture(scope="module")
def phased(workshop, build):
    """A recording, and the moments around its phases. Each has a reading on either side."""
    (folder := workshop / "periods").mkdir()
    lab, edges = Lab(folder, [], workshop), []
    path, pipes = lab.new_path(), dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    argv = [FORKTAIL, "record", "-q", "--heap", "-o", path, "--", build("growth/mover.c")]
    with subprocess.Popen(argv, **lab.options(**pipes)) as child:
        for line in ("", *PHASES):
            print(line, file=child.stdin, flush=True)
            assert child.stdout.readline() == "ok\n"
            time.sleep(0.2)  # no reading is taken of a younger process
            wait_until(lambda: refresh(path, with_totals=False))
            time.sleep(0.01)  # the recording's clock may be a little off the time of day
            edges.append(time.time_ns())
            time.sleep(0.01)
            wait_until(lambda: refresh(path, with_totals=False))
    return forktail.open(path), edges


def calls(recording, begin_ns, end_ns):
    found = Counter()
    for site in recording.heap(begin_ns=begin_ns, end_ns=end_ns):
        found[site.stack[0].function] += site.allocations
    return +found


def test_the_bounds_of_any_period_hold_the_truth(phased):
    recording, edges = phased
    for first, last in itertools.combinations(range(len(edges)), 2):
        (period,) = recording.periods(begin_ns=edges[first], end_ns=edges[last])
        made = sum(sum(each.values()) for each in MADE[first:last])
        least, most = period.allocations_bounds
        assert least <= min(made, period.allocations) <= max(made, period.allocations) <= most
        assert made in (least, most)  # each edge is where the process stood still


def test_sites_that_a_reading_has_room_for_are_exact(phased):
    recording, edges = phased
    for number, made in enumerate(MADE):
        found = calls(recording, *edges[number : number + 2])
        assert [found[name] for name in ("take", "other")] == [
            made.get(n, 0) for n in ("take", "other")
        ]


def test_an_idle_period_has_nothing_though_sites_are_busy_on_both_sides(phased):
    recording, edges = phased
    flags = [
        f"--begin=+{edges[2] - recording.start_ns}ns",
        f"--end=+{edges[3] - recording.start_ns}ns",
    ]

    assert not calls(recording, edges[2], edges[3])
    text = printed("heap", recording.path, "--sort=allocated", *flags)
    assert ": 0 B allocated in 0 allocations" in text and "between readings" not in text
    assert "Allocated in the period: 0 B in 0 allocations" in printed(
        "heap", recording.path, *flags
    )


def test_periods_add_up_to_the_whole_wherever_they_are_cut(phased):
    recording, _ = phased
    cuts = [
        None,
        *range(recording.start_ns, recording.end_ns, (recording.end_ns - recording.start_ns) // 23),
        None,
    ]
    parts = [calls(recording, *each) for each in itertools.pairwise(cuts)]

    assert sum(parts, Counter()) == calls(recording, None, None)


def test_an_edge_between_readings_is_marked_and_bounded(phased):
    recording, edges = phased
    sql = "SELECT begin_ns, end_ns FROM site_counts ORDER BY allocated_bytes DESC LIMIT 1"
    ((begin, end),) = forktail.query(sql, recording).rows
    flags = [f"--begin=+{(begin + end) // 2 - recording.start_ns}ns", "--sort=allocated"]

    (period,) = recording.periods(begin_ns=(begin + end) // 2)
    least, most = period.allocations_bounds
    text = printed("heap", recording.path, *flags)
    assert edges[3] < end and least < most
    assert f"~{period.allocations:,} allocations" in text and f"from {least:,} to {most:,}" in text


def test_a_peak_is_that_of_the_period(phased):
    recording, edges = phased
    (early,), (late,) = (recording.periods(end_ns=edges[n]) for n in (3, 5))
    largest = recording.heap(end_ns=edges[3], top=1)[0]

    assert (early.has_own_peak, late.has_own_peak) == (False, True)
    assert (largest.stack[0].function, largest.peak_bytes) == ("take", 3 * MIB)
    assert early.live_bytes <= early.peak_bytes < 5 * MIB and late.peak_bytes // MIB == 5004


@pytest.mark.slow
def test_a_parquet_export_gives_periods_and_an_older_one_says_that_it_cannot(phased, tmp_path):
    recording, edges = phased
    forktail.export(recording, fleet := tmp_path / "fleet.parquet")
    sql = f"SELECT sum(allocations) FROM allocated_between({edges[1]}, NULL)"
    assert forktail.query(sql, fleet).rows == [(calls(recording, edges[1], None).total(),)]

    for table in ("site_counts", "readings"):
        shutil.rmtree(fleet / table)
    assert forktail.query("SELECT count(*) > 0 FROM sites", fleet).rows == [(True,)]
    with pytest.raises(forktail.InputError, match="export them again"):
        forktail.query(sql, fleet)


@pytest.mark.slow
def test_a_recording_that_is_cut_short_has_the_counts_of_its_last_reading(lab, build):
    (later := lab.new_path()).touch()
    env = {"LD_PRELOAD": build("growth/later.c", "-shared", "-fPIC"), "LATER": later}
    path, pipes = lab.new_path(), dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    argv = [FORKTAIL, "record", "-q", "--heap", "-o", path, "--", build("growth/mover.c")]
    with subprocess.Popen(argv, **lab.options(env, **pipes)) as child:
        for line in ("", "take 1 give take 1 give"):  # no size moves, so no totals are due
            print(line, file=child.stdin, flush=True)
            assert child.stdout.readline() == "ok\n"
            os.truncate(later, 1000)
            wait_until(lambda: refresh(path, with_totals=False))
            wait_until(lambda: any(forktail.open_trace(path).events("forktail:totals")))
        copy = shutil.copytree(path, lab.new_path(), ignore=shutil.ignore_patterns("control"))
    recording = forktail.open(copy)

    assert calls(recording, None, None)["take"] == 2
    assert calls(recording, recording.start_ns, None) == calls(recording, None, None)
