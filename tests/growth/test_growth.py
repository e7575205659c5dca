"""`heap --growth`, and --begin and --end, on a busy service whose memory moves in every way."""

import dataclasses
import os
import re

import pytest
from support.lab import Lab

import forktail

pytestmark = pytest.mark.slow

SECONDS = 5
LEAK_RATE, MAP_RATE, HOLE_RATE = 48 * 100, 4096 * 20, 30_000 * 100
MODES = ("leak", "map", "fragment", "touch", "sound")


@pytest.fixture(scope="module")
def service(build):
    return build("growth/service.c")


@pytest.fixture(scope="module")
def shared(workshop):
    (workshop / "growth").mkdir()
    return Lab(workshop / "growth", [], os.environ["XDG_CACHE_HOME"])


@pytest.fixture(scope="module")
def run(shared, service):
    """One process in each mode, one that ends early, and at half time one that ends at once."""
    script = "".join(f"{service} {SECONDS} {mode} & " for mode in MODES) + f"{service} 3 map &"
    return shared.record("sh", "-c", f"{script} sleep {SECONDS / 2}; {service} 0.2 leak; wait")


@pytest.fixture(scope="module")
def ids(run):
    names = {"3": "helper", "0.2": "brief"}
    return {names.get(p.argv[1], p.argv[2]): p.id for p in run.recording.tree("service")}


def shapes(sites):
    return {site.stack[0].function: site.shape for site in reversed(sites)}


def test_a_small_leak_heads_the_list_among_caches_and_a_thousand_busy_sites(run, ids):
    sites = run.recording.growth(ids["leak"])

    first = sites[0]
    assert (first.stack[0].function, first.shape) == ("remember_session", "growing")
    assert first.bytes_per_second == pytest.approx(LEAK_RATE, rel=0.15)
    assert first.end_bytes * 500 < max(site.end_bytes for site in sites)
    others = {"cache_put": "levelled", "load_table": "step", "batch_add": "fluctuating"}
    assert shapes(sites).items() >= others.items()
    assert [site.shape for site in sites].count("growing") == 1


def test_a_service_without_a_leak_gets_an_all_clear_with_its_caveat(shared, run, ids):
    text = shared.forktail("heap", run.path, "--growth", "--process", ids["sound"]).stdout
    assert "No site keeps growing" in text and "a slow leak can hide" in text
    assert re.search(r"levelled off .* cache_put at", text) and "fragmentation" not in text


def test_mappings_grow_too_and_the_fastest_that_lasts_comes_first(shared, run, ids):
    answer = shared.json("heap", run.path, "--growth", "--top", "2")

    first, second = answer["sites"]
    assert run.recording.growth(ids["helper"])[0].bytes_per_second > second["bytes_per_second"]
    assert (first["process"], first["mapping"], first["allocator"]) == (ids["map"], True, "mmap")
    assert first["bytes_per_second"] == pytest.approx(MAP_RATE, rel=0.15)
    assert (second["process"], second["mapping"]) == (ids["leak"], False)
    same = run.recording.growth(top=1)[0]
    assert isinstance(same, forktail.Site) and first.keys() == dataclasses.asdict(same).keys()
    assert first["timeline"] == list(map(list, same.timeline))


@pytest.mark.parametrize("mode", ["fragment", "touch"])
def test_rss_that_grows_while_the_heap_does_not_is_shown_and_said(shared, run, ids, mode):
    (trends,) = run.recording.trends(ids[mode])
    assert trends.rss.bytes_per_second == pytest.approx(HOLE_RATE, rel=0.15)
    assert trends.heap.end_bytes < 100_000
    found = {each.process for each in run.recording.trends() if each.rss_outgrows_heap}
    assert found == {ids["fragment"], ids["touch"]}

    flags = ["--growth"] * (mode == "touch")
    text = shared.forktail("heap", run.path, "--process", ids[mode], *flags).stdout
    assert re.search(r"\n  RSS +[▁▂▃].*▇", text)
    assert f"RSS of {ids[mode]} grows at" in text and "fragmentation" in text


def test_too_short_a_life_is_not_an_all_clear(shared, run, ids):
    text = shared.forktail("heap", run.path, "--growth", "--process", ids["brief"]).stdout
    assert "Too short to judge" in text and "No site" not in text
    assert not any(
        each.judged for each in run.recording.trends(end_ns=run.recording.start_ns + 1e9)
    )


def test_two_moments_are_compared(shared, run, ids):
    flags = ["--process", ids["leak"], "--begin", "+2.2s", "--end", "+4.5"]
    answer = shared.json("heap", run.path, *flags)

    changes = {
        s["stack"][0]["function"]: s["end_bytes"] - s["begin_bytes"] for s in answer["sites"]
    }
    ((begin, end),) = [(each["begin"], each["end"]) for each in answer["comparisons"]]
    seconds = (end["time_ns"] - begin["time_ns"]) / 1e9
    assert seconds == pytest.approx(2.3, abs=0.4)
    assert next(iter(changes.items())) == ("load_table", 5 << 20)
    assert changes["remember_session"] == pytest.approx(LEAK_RATE * seconds, rel=0.15)
    moved = sum(site["end_bytes"] - site["begin_bytes"] for site in answer["sites"])
    assert end["heap_bytes"] - begin["heap_bytes"] == moved
    assert "+5.0 MiB in the heap" in shared.forktail("heap", run.path, *flags).stdout


def test_a_comparison_of_the_whole_run_ends_at_the_exact_totals(run, ids):
    def rows(sites, field):
        return {site.stack: getattr(site, field) for site in sites if getattr(site, field)}

    changes = run.recording.changes(ids["leak"])
    assert rows(changes, "end_bytes") == rows(run.recording.heap(ids["leak"]), "live_bytes")
    assert not rows(changes, "begin_bytes")


def test_tree_and_leaks_keep_to_a_span(shared, run, ids):
    def alive(*flags):
        return {each["id"] for each in shared.json("tree", run.path, *flags)["processes"]}

    assert ids["leak"] in alive("--end", "+2") - {ids["brief"]} and ids["brief"] in alive()
    assert ids["brief"] not in alive("--end", "+2") | alive("--begin", "+4.5")

    early = shared.json("leaks", run.path, "--end", "+4.5", "--process", "service")
    assert {leak["process"] for leak in early["leaks"]} - {ids["helper"]} == {ids["brief"]}
    unjudged = {gap["process"] for gap in early["gaps"] if gap["code"] == "outside-span"}
    assert unjudged == {ids[mode] for mode in MODES} and not early["passed"]
    late = shared.json("leaks", run.path, "--begin", "+4.5")
    assert {leak["process"] for leak in late["leaks"]} & {ids["leak"], ids["brief"]} == {
        ids["leak"]
    }


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["heap", "--begin", "+3", "--end", "+2"], "--begin is later than --end"),
        (["leaks", "--begin", "+1h"], "after the end of the recording"),
        (["tree", "--end", "3"], "with a plus"),
        (["heap", "--growth", "--sort", "live"], "--sort does not go with"),
    ],
)
def test_a_span_that_makes_no_sense_is_refused(shared, run, arguments, complaint):
    done = shared.forktail(*arguments, run.path)
    assert done.returncode == 2 and complaint in done.stderr


def test_a_leak_heads_the_list_of_a_service_that_runs_on_after_30_seconds(lab, service):
    run = lab.record(service, 31, "leak", flags=["--duration", "30s"])

    assert re.search(r"Growing at \+4,\d+ B/s .* remember_session at", run.stderr)
    text = lab.forktail("heap", "--growth").stdout
    heading = r"\+4,\d+ B/s growing in the heap of p1.*\n"
    assert re.search(heading + r"(  held by .*\n)? +remember_session", text)
    assert text.count(" in the heap of ") == 1 and "In so short a time" not in text


def test_ten_times_the_churn_is_at_most_twice_the_recording(lab, service):
    flags = ["-q", "--holders"]  # or only the longer life might afford them
    short, long = (lab.record(service, seconds, "leak", flags=flags) for seconds in (1, 10))

    sizes = [run.disk_bytes() for run in (short, long)]
    counts = [run.recording.usage()[0].allocations for run in (short, long)]
    assert counts[1] > 5 * counts[0] and sizes[1] <= 2 * sizes[0]
