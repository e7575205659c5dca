"""A real recording's page, in a browser. `visit` fails a test on any console error or request."""

import os

import pytest
from attach.tools import INCLUDE
from support.browsers import PHONE, at_both_widths, in_one_browser
from support.new_view import add_large_view
from support.pages import (
    box,
    click_here,
    drag,
    figure,
    nanoseconds,
    open_every_tab,
    rows,
    state,
)

from forktail.analysis import views
from forktail.wording.numbers import size

ROUNDING = 0.006


def workers(thumbs):
    return thumbs.recording.tree("worker")


@at_both_widths
def test_opens_on_the_findings_of_the_text_report(thumbs, thumbs_page, visit):
    page, recording = visit(thumbs_page), thumbs.recording
    assert figure(page, "Leaks") == f"{size(3 * 24000 + 301 + 302 + 303)} lost"
    assert page.locator(".heading p").inner_text().endswith(f"on {os.uname().nodename}")
    assert figure(page, "Peak heap") == size(max(each.peak_bytes for each in recording.usage()))
    for card, name in ("CPU time", "cpu"), ("Waiting", "off-cpu"):
        total = views.view(recording, name).total
        assert nanoseconds(figure(page, card)) == pytest.approx(total, rel=ROUNDING)

    page.get_by_role("button", name="read_metadata").first.click()
    assert [row["Bytes"] for row in rows(page, "Leaks")] == ["70.3 KiB", "906 B"]
    assert "char *exif = malloc(24000);" in page.locator("aside .source").first.inner_text()
    assert len(open_every_tab(page)) >= 7


@at_both_widths
def test_selecting_processes_filters_the_rest(thumbs, thumbs_page, visit):
    page, (first, second, _) = visit(thumbs_page, "tab=events"), workers(thumbs)
    page.get_by_role("treeitem").filter(has_text=f"pid {first.pid}").click()
    assert state(page)["p"] == first.id[1:]
    assert figure(page, "Leaks") == f"{size(24000 + 301)} lost"
    total = views.view(thumbs.recording, "cpu", first.id).total
    assert nanoseconds(figure(page, "CPU time")) == pytest.approx(total, rel=ROUNDING)
    counts = {row["Type"]: row["Count"] for row in rows(page, "Types of event")}
    assert (counts["thumbs:request"], counts["thumbs:bad_metadata"]) == ("3", "1")

    page.get_by_role("treeitem").filter(has_text=f"pid {second.pid}").click(modifiers=["Control"])
    assert figure(page, "Leaks") == f"{size(2 * 24000 + 301 + 302)} lost"
    page.get_by_role("tab", name="Processes").click()
    assert [row["Id"] for row in rows(page, "Processes")] == [first.id, second.id]

    page.locator(".chip").click()
    assert len(rows(page, "Processes")) == len(thumbs.recording.tree())
    page.go_back()
    page.locator(".chip").wait_for()
    assert len(rows(page, "Processes")) == 2


@pytest.mark.slow
def test_a_range_filters_what_has_times_and_says_what_has_none(thumbs, thumbs_page, visit):
    page, recording = visit(thumbs_page, "tab=functions"), thumbs.recording
    length = recording.end_ns - recording.start_ns
    before_workers = (workers(thumbs)[0].start_ns - recording.start_ns) / length
    drag(page, page.locator(".band canvas").first, 0.001, before_workers - 0.01)
    begin, end = (recording.start_ns + int(at) for at in state(page)["t"].split(","))
    assert end - recording.start_ns == pytest.approx(
        (before_workers - 0.01) * length, abs=length / 200
    )

    sampled = sum(each.cpu_ns for each in recording.hotspots(begin_ns=begin, end_ns=end))
    assert nanoseconds(figure(page, "CPU time")) == pytest.approx(sampled, rel=0.03)
    page.get_by_label("Search", exact=True).fill("/^(build_palette|resize|write_index)$/")
    assert [row["Function"] for row in rows(page, "Functions")] == ["build_palette"]
    assert page.get_by_role("treeitem").count() == 1
    page.keyboard.press("Escape")
    texts = open_every_tab(page)
    assert "No event is in the selection" in texts["Events"]
    assert "A leak has no time" in texts["Leaks"]


@pytest.mark.slow
def test_zoom_search_and_invert_are_kept_in_the_url(thumbs_page, visit):
    page = visit(thumbs_page, "view=leaks")
    assert [box(page, depth) for depth in range(4)] == ["all", "worker", "main", "run_worker"]
    edge = page.locator(".flame canvas").bounding_box()["width"] - 3
    assert box(page, 4, edge) is None  # what run_worker lost itself
    assert box(page, 4) == "serve"
    click_here(page)
    assert box(page, 5, edge) == "read_metadata"
    assert "read_metadata(number)" in page.locator("aside .source").inner_text()

    page.keyboard.press("/")
    page.keyboard.type("METADATA")
    assert page.locator(".status").inner_text() == "Matched 70.3 KiB (98.8%) of 71.2 KiB"
    page.locator(".flame").focus()
    page.keyboard.press("t")

    again = visit(thumbs_page, page.evaluate("location.hash")[1:])
    assert box(again, 5, edge) == "read_metadata"
    assert again.locator(".status").inner_text().startswith("Matched 70.3 KiB")
    assert again.evaluate("getComputedStyle(document.body).colorScheme") == "dark"
    again.keyboard.press("i")
    assert [box(again, depth) for depth in (1, 2)] == ["read_metadata", "serve"]
    assert box(again, 1, edge) == "run_worker"
    page.get_by_role("button", name="Zoom out").click()
    assert "zoom" not in state(page)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["allocated", "peak", "leaks"])
@in_one_browser
def test_a_heap_views_total_is_the_text_reports(thumbs, thumbs_page, visit, name):
    status = visit(thumbs_page, f"view={name}").locator(".status").inner_text()
    assert status == size(views.view(thumbs.recording, name).total)


@pytest.mark.slow
@at_both_widths
def test_the_keyboard_alone(thumbs, thumbs_page, visit):
    page = visit(thumbs_page, "view=leaks")
    for key in "p", "ArrowDown", "Enter", "ArrowDown", " ":
        page.keyboard.press(key)
    assert figure(page, "Leaks") == f"{size(2 * 24000 + 301 + 302)} lost"
    for key in "1", *["ArrowDown"] * 4, "Enter":
        page.keyboard.press(key)
    assert page.locator("aside h3").inner_text() == "serve"
    assert state(page)["zoom"].count(".") == 3
    page.keyboard.press("w")
    assert set(state(page)) == {"view", "p", "zoom", "t"}
    for left in {"p", "t"}, {"p"}, set():
        page.keyboard.press("Escape")
        assert set(state(page)) == {"view", *left}

    page.keyboard.press("f")
    page.keyboard.type("worker\n")
    assert page.locator(".chip").inner_text() == "3 processes: worker"
    for key in "Escape", "3", "?":
        page.keyboard.press(key)
    assert state(page)["tab"] == "leaks"
    assert page.get_by_role("dialog").is_visible()


@pytest.mark.slow
def test_tables_sort_and_spans_have_the_reports_durations(thumbs, thumbs_page, visit, browser):
    page = visit(thumbs_page, "tab=events")
    shown = {row["Type"]: row for row in rows(page, "Types of event")}
    for each in thumbs.recording.tracepoints():
        assert shown[each.name]["Count"] == str(each.count)
        for title, ns in ("Median", each.median_ns), ("Longest", each.max_ns):
            assert nanoseconds(shown[each.name][title]) == pytest.approx(ns or 0, rel=ROUNDING)

    page.get_by_label("Search", exact=True).fill("thumbs:request")
    found = rows(page, "Events")
    assert sorted(row["Fields"] for row in found) == [f"picture = {n // 3}" for n in range(9)]
    for is_falling in True, False:
        page.get_by_role("button", name="Duration").click()
        times = [nanoseconds(row["Duration"]) for row in rows(page, "Events")]
        assert times == sorted(times, reverse=is_falling)

    longest = page.locator("table[aria-label=Events] tbody tr").last
    if browser.browser_type.name == "firefox":  # its driver makes two single clicks of a double one
        longest.click()
        page.keyboard.press("Enter")
    else:
        longest.dblclick()
    lane = page.locator(".lane.minor").filter(
        has_text=f"thread {page.locator('aside dl').first.locator('dd').last.inner_text()}"
    )
    bounds, canvas = lane.bounding_box(), page.locator(".tracks canvas").bounding_box()
    page.mouse.move(canvas["x"] + canvas["width"] / 2, bounds["y"] + 8)
    assert page.get_by_role("tooltip").locator("strong").inner_text() == "thumbs:request"


@pytest.mark.slow
def test_a_closed_branch_stands_for_its_descendants(thumbs, thumbs_page, visit):
    page = visit(thumbs_page)
    page.locator(".labels .twisty").first.click()
    (root,) = page.get_by_role("treeitem").all()
    assert root.locator(".cell").last.inner_text() == "71.2 KiB"
    root.click()
    assert state(page)["p"] == f"1-{len(thumbs.recording.tree())}"


@pytest.mark.slow
def test_a_garbled_address_is_ignored(thumbs_page, visit):
    junk = "p=x,0-1e99,-3&t=9,a&zoom=.x.7&sort=,,&row=-1&flipped=q&q=/(/&theme=1&find=%00"
    junk += "&th=x,0&by=1&threads=z&hide=%5Bz-a%5D%0A%2399999%0A(%5C"
    for name in "__proto__", "constructor":
        page = visit(thumbs_page, f"{junk}&tab={name}&view={name}")
        assert figure(page, "Leaks") == "71.2 KiB lost"
        open_every_tab(page)


@pytest.mark.slow
@in_one_browser
def test_suppressed_leaks_are_left_out_and_counted(thumbs, studio, publish, visit):
    (rules := studio.folder / "known.supp").write_text("leak:read_metadata\n")
    page = visit(publish(thumbs.path, "--suppressions", rules), "tab=leaks")
    assert figure(page, "Leaks") == "906 B lost"
    assert "Suppressed: 70.3 KiB in 3 blocks" in page.get_by_role("tabpanel").inner_text()


@pytest.mark.slow
@in_one_browser
def test_in_a_large_tree_each_small_job_is_one_lane(studio, publish, visit):
    script = "for n in $(seq 20); do sh -c '/bin/true; /bin/echo' job$n; done"
    page = visit(publish(studio.record("sh", "-c", script).path))
    job = page.get_by_role("treeitem").filter(has_text="job2")
    assert job.get_attribute("aria-expanded") == "false"
    assert job.locator(".inside").inner_text() == "true +1"
    job.locator(".twisty").click()
    assert page.get_by_role("treeitem").locator("b", has_text="echo").count() == 1


@pytest.mark.slow
@in_one_browser
def test_findings_name_stripped_code_and_the_callers_of_waits(studio, build, publish, visit):
    """Only `main` is exported, so all that it calls is nameless."""
    flags = ["-O0", INCLUDE, "-lm", "-s", "-Wl,--export-dynamic-symbol=main"]
    run = studio.record(build("html/thumbs.c", *flags), flags=["-q", "--cpu", "--off-cpu"])
    page = visit(publish(run.path))

    def leads(card):
        return page.get_by_role("region", name=card).locator(".lead > span").all_text_contents()

    assert leads("Leaks")[0].startswith("mainvia thumbs+0x")
    assert leads("CPU time")[0] == "mainand unnamed code below"
    assert "wait4in main" in leads("Waiting")

    card = page.get_by_role("region", name="CPU time").locator(".lead")
    names, shares = (card.locator(it).all_inner_texts() for it in ("span > :first-child", "b"))
    card.first.click()
    assert page.locator("aside h3").inner_text() == "main"
    table = [
        (row["Function"], row["With unnamed"].partition("s")[2]) for row in rows(page, "Functions")
    ]
    assert names and set(zip(names, shares, strict=True)) <= set(table)

    wait = page.get_by_role("region", name="Waiting").locator(".lead", has_text="wait4in main")
    wait.click()
    assert page.locator("aside h3").inner_text() == "main"
    assert wait.text_content() in page.locator("aside .lead").all_text_contents()


@pytest.mark.slow
@pytest.mark.parametrize("width", [380, 1000])
def test_a_narrow_window_needs_no_scrolling_sideways(thumbs_page, visit, width):
    page = visit(thumbs_page, "p=2-4&view=leaks")
    page.set_viewport_size({"width": width, "height": 800})
    assert box(page, 1) == "worker"
    for tab in page.get_by_role("tab").all():
        tab.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("nav").evaluate("it => it.scrollWidth <= it.clientWidth")


@pytest.mark.slow
@pytest.mark.parametrize("screen", [PHONE], ids=["phone"])
def test_on_a_phone_every_tab_and_cell_is_on_the_screen(thumbs_page, visit):
    page = visit(
        thumbs_page, "hide=a_pattern_that_is_far_longer_than_a_phone_is_wide_by_any_measure"
    )
    cut_off = """parts => parts.filter(it => {
        const { left, right } = it.getBoundingClientRect();
        return it.offsetParent && (left < 0 || right > innerWidth || right - left < 10);
    }).map(it => it.outerHTML)"""
    names = {}
    for tab in page.get_by_role("tab").all():
        tab.click()
        assert page.locator("button, input, th, td").evaluate_all(cut_off) == []
        names[tab.inner_text()] = page.locator("td.names").all_inner_texts()
    assert "build_palette" in names["Functions"] and "worker" in names["Processes"]
    assert names["Leaks"][0].startswith("read_metadata") and "thumbs:request" in names["Events"]


@in_one_browser
def test_a_new_view_is_one_new_file(lab, build, visit):
    run = lab.record(build("exports/service.c", lab.forktail("cflags").stdout.strip()))
    add_large_view(lab)
    assert lab.forktail("html", run.path, "-o", "page.html").returncode == 0
    page = visit(lab.folder / "page.html", "tab=functions&view=large")
    assert page.get_by_text("Large blocks", exact=True).is_visible()
    assert page.locator(".tools .status").inner_text() == size(206_000)
    functions = [row["Function"] for row in rows(page, "Functions")]
    assert functions == ["fill_cache", "lose_receipts", "main"]
