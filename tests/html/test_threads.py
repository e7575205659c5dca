"""Threads have lanes and figures, and selecting them filters what is known by thread."""

import pytest
from support.browsers import at_both_widths, in_one_browser
from support.pages import figure, nanoseconds, open_every_tab, press, rows, state

from forktail.html import recording_page
from forktail.html.limits import Limits

pytestmark = pytest.mark.slow

ROUNDING = 0.006


def record_crew(studio, build, pool):
    program = build("html/crew.c", studio.forktail("cflags").stdout.strip())
    run = studio.record(program, pool, flags=["-q", "--cpu", "--off-cpu", "--trace", "*"])
    assert run.status == 0, run.stderr
    return run


@pytest.fixture(scope="session")
def crew(studio, build):
    return record_crew(studio, build, 2)


@pytest.fixture(scope="session")
def crew_page(crew, publish):
    return publish(crew.path)


def sampled(run, *names, **choices):
    found = run.recording.hotspots(thread=names, **choices)
    return pytest.approx(sum(each.cpu_ns for each in found), rel=ROUNDING)


def lane(page, name):
    return page.get_by_role("treeitem").filter(has_text=name)


@at_both_widths
def test_lanes_figures_and_selection(crew, crew_page, visit):
    page = visit(crew_page, "tab=threads")
    shown = {row["Name"]: row for row in rows(page, "Threads")}
    for name, count, events in ("parser", 1, 1), ("flusher", 1, 3), ("pool", 2, 2):
        assert nanoseconds(shown[name]["CPU samples"]) == sampled(crew, name)
        assert (shown[name]["Threads"], shown[name]["Events"]) == (str(count), str(events))
        assert lane(page, name).count() == count
    assert nanoseconds(shown["crew"]["Waiting"]) == sampled(crew, "crew", off_cpu=True)
    assert nanoseconds(lane(page, "parser").locator(".cell").first.text_content()) == sampled(
        crew, "parser"
    )

    lane(page, "flusher").click()
    assert nanoseconds(figure(page, "CPU time")) == sampled(crew, "flusher")
    page.get_by_role("tab", name="Functions").click()
    assert {"parse", "flush", "work"} & {row["Function"] for row in rows(page, "Functions")} == {
        "flush"
    }
    assert page.locator(".chip").inner_text().startswith("flusher (tid ")
    page.get_by_role("tab", name="Events").click()
    assert [(row["Event"], row["In"]) for row in rows(page, "Events")] == [
        ("crew:flushed", "flusher")
    ] * 3
    lane(page, "parser").click(modifiers=["Control"])
    assert nanoseconds(figure(page, "CPU time")) == sampled(crew, "flusher", "parser")
    page.get_by_role("tab", name="Heap sites").click()
    assert "not recorded by thread" in page.locator(".tabs").inner_text()
    page.get_by_role("treeitem").first.click()
    assert state(page) == {"tab": "heap", "p": "1"}


@at_both_widths
def test_the_keyboard_alone(crew, crew_page, visit):
    page = visit(crew_page)
    press(page, "p", "End", "Enter", "ArrowUp", " ")
    assert page.locator(".chip").inner_text() == "2 threads: pool"
    assert nanoseconds(figure(page, "CPU time")) == sampled(crew, "pool")
    press(page, "Escape", "f")
    page.keyboard.type("flush\n")
    assert nanoseconds(figure(page, "CPU time")) == sampled(crew, "flusher")
    press(page, "Escape", "Escape")
    assert state(page) == {}
    press(page, str(page.get_by_role("tab").all_inner_texts().index("Threads") + 1), "Enter")
    assert nanoseconds(figure(page, "CPU time")) == sampled(crew, "parser")


@in_one_browser
def test_a_range_applies_to_threads(crew, crew_page, visit):
    recording = crew.recording
    times = sorted(recording.hotspot_rows(thread=["parser"]).times().time_ns)
    middle = len(times) // 2
    end = (times[middle - 1] + times[middle]) // 2
    page = visit(crew_page, f"tab=threads&threads=tid&q=parser&t=0,{end - recording.start_ns}")
    (row,) = rows(page, "Threads")
    assert nanoseconds(row["CPU samples"]) == sampled(crew, "parser", end_ns=end)
    assert row["Tid"] == str(recording.hotspots(thread=["parser"])[0].tid)


@in_one_browser
def test_a_pool_is_one_lane_and_a_page_has_room_for_so_many(studio, build, publish, visit):
    run = record_crew(studio, build, 14)
    page = visit(publish(run.path))
    assert lane(page, "pool").locator(".name").text_content() == "pool\u00d714"
    total = figure(page, "CPU time")
    lane(page, "pool").click()
    assert nanoseconds(figure(page, "CPU time")) == sampled(run, "pool")

    small = studio.folder / "few-threads.html"
    small.write_text(recording_page(run.recording, limits=Limits(threads=1)).html)
    page = visit(small, "tab=threads")
    assert figure(page, "CPU time") == total
    busy = [row["Name"] for row in rows(page, "Threads") if row["CPU samples"] != "-"]
    assert busy == ["[other threads]", "parser"]
    assert "only the 1 busiest threads" in open_every_tab(page)["Gaps"]
