"""The heap over time: a range, growth, scans of a running process, and estimates."""

import subprocess
import time

import pytest
from attach.tools import INCLUDE
from support.browsers import in_one_browser
from support.lab import FORKTAIL
from support.pages import figure, open_every_tab, rows
from support.stepper import KEPT, LOST, attached_stepper

import forktail
from forktail.wording.numbers import size

pytestmark = pytest.mark.slow

EARLY, LATE = 3 << 20, 5 << 20


@pytest.fixture(scope="module")
def stepped(studio, build):
    """A recording, and a time from its start that is well between two allocations."""
    program = build("growth/stepper.c", INCLUDE)
    path, pipes = studio.new_path(), dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    argv = [FORKTAIL, "record", "-q", "--heap", "-o", path, "--", program]
    with subprocess.Popen(argv, **studio.options(bufsize=1, **pipes)) as child:

        def step(line):
            print(line, file=child.stdin)
            child.stdout.readline()
            time.sleep(0.8)

        step(f"early {EARLY}")
        between = time.time_ns()
        time.sleep(0.8)
        step(f"late {LATE}")
    recording = forktail.open(path)
    return recording, between - recording.start_ns


def by_function(page):
    return {row["Allocated by"].partition("stepper.c")[0]: row for row in rows(page, "Heap sites")}


@in_one_browser
def test_a_range_has_only_its_own_part_of_the_heap(stepped, publish, visit):
    recording, between = stepped
    path = publish(recording.path)
    page = visit(path, f"tab=heap&t=0,{between}")
    sites = by_function(page)
    assert sites["keep_early"]["Change"] == f"+{size(EARLY)}"
    assert sites.get("keep_late", {"At end": "-"})["At end"] == "-"
    assert figure(page, "Peak heap") == f"~{size(EARLY)}"

    page = visit(path, f"tab=heap&t={between},{10**12}")
    sites = by_function(page)
    (change,) = recording.changes(begin_ns=recording.start_ns + between, top=1)
    assert sites["keep_late"]["Change"] == f"+{size(change.end_bytes - change.begin_bytes)}"
    assert (sites["keep_early"]["Change"], sites["keep_early"]["At end"]) == (
        "-",
        f"~{size(EARLY)}",
    )
    assert figure(page, "Peak heap") == size(EARLY + LATE)
    assert "readings nearest to the range's ends" in page.get_by_role("tabpanel").inner_text()


@in_one_browser
def test_a_sampled_heap_is_marked_and_is_no_all_clear(studio, build, publish, visit):
    program, flags = build("growth/stepper.c", INCLUDE), ["-q", "--heap-sample", "64K"]
    run = studio.record(program, flags=flags, input=f"early {EARLY}\n")
    page = visit(publish(run.path), "view=leaks")
    peak = size(run.recording.usage()[0].peak_bytes)
    assert figure(page, "Peak heap") == page.locator(".status").inner_text() == f"~{peak}"
    assert figure(page, "Leaks") == "Not checked: sampled"
    assert "estimates, from one sample in every 64.0 KiB" in page.locator(".notices").inner_text()
    assert "not scanned, and may still be in use" in open_every_tab(page)["Flame graph"]


@in_one_browser
def test_an_attach_in_progress_before_and_after_a_scan(root_lab, build, publish, visit):
    with attached_stepper(root_lab, build) as attach:
        unscanned = publish(attach.path)
        root_lab.forktail("control", attach.path, "scan")
        scanned = publish(attach.path)
    page = visit(unscanned)
    assert figure(page, "Leaks") == "Not all checked"
    assert figure(page, "Peak heap") == size(KEPT + LOST)
    notices = page.locator(".notices").inner_text()
    assert "is in progress" in notices and "from before the attach are not counted" in notices
    page = visit(scanned)
    assert figure(page, "Leaks") == f"{LOST} B lost"
    assert "p1 was scanned while running" in page.locator(".notices").inner_text()


@in_one_browser
def test_a_service_opens_on_what_grows(studio, build, publish, visit):
    run = studio.record(build("growth/service.c"), "5", "leak", flags=["-q", "--duration", "4s"])
    page = visit(publish(run.path))
    first = run.recording.growth(top=1)[0]
    assert figure(page, "Growth") == f"+{size(round(first.bytes_per_second))}/s"
    page.get_by_role("region", name="Growth").get_by_role("button").first.click()
    assert rows(page, "Growth")[0]["Allocated by"].startswith(first.stack[0].function)
