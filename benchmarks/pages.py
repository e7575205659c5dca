"""The page of `forktail html`: its size, the time to write it, and how soon it is usable."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Sequence

from harness import FORKTAIL, HERE, Bench, main, table
from playwright.sync_api import Page, sync_playwright

import forktail

# Milliseconds since the navigation began, once the next frame has been drawn.
_PAINTED = """async () => {
    while (!document.body?.hasAttribute("data-ready")) await new Promise(requestAnimationFrame);
    for (let frames = 0; frames < 3; frames++) await new Promise(requestAnimationFrame);
    return performance.now();
}"""
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_HEADING = ["Page", "Written in", "Its CPU time", "Usable after", "Slowest step", "Left out"]


def _slowest_step(page: Page, steps: Sequence[str]) -> tuple[float, str]:
    """Each step is a view, as its URL gives it."""
    taken = []
    for step in steps:
        began = page.evaluate("step => [performance.now(), location.hash = step][0]", step)
        taken.append((page.evaluate(_PAINTED) - began, step))
    return max(taken)


def _measure(bench: Bench, first: str, steps: Sequence[str]) -> list[str]:
    path = bench.folder / "page.html"
    writes = []
    for _ in range(bench.rounds):
        began = time.time_ns()
        result = bench.run([FORKTAIL, "html", bench.recording, "-o", path])
        writes.append(((result.ended_ns - began) / 1e9, result.cpu))
    loads, slowest = [], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        for _ in range(bench.rounds):
            page = browser.new_page(viewport={"width": 1440, "height": 1300})
            page.goto(f"{path.as_uri()}#{first}", wait_until="commit")
            loads.append(page.evaluate(_PAINTED))
            slowest.append(_slowest_step(page, steps))
            page.get_by_role("tab", name="Gaps").click()
            notes = page.locator(".entry", has_text="To keep the page small").all_inner_texts()
            page.close()
    for note in notes:
        print(f"The page says: {note}")
    return [
        f"{path.stat().st_size / 1e6:.1f} MB",
        f"{min(wall for wall, _ in writes):.1f} s",
        f"{min(cpu for _, cpu in writes):.1f} s",
        f"{min(loads) / 1000:.2f} s",
        f"{min(slowest)[0] / 1000:.2f} s ({min(slowest)[1]})",
        "some, as stated" if notes else "nothing",
    ]


def _crowds(bench: Bench, title: str, sizes: Sequence[tuple[int, int]]) -> None:
    steps = ["view=peak", "view=peak&q=step_1", "view=peak&inverted=1", "p=2-100", "t=0,100000000"]
    steps += ["tab=functions&view=allocated", "tab=heap", "tab=processes"]
    rows = []
    for processes, each in sizes:
        bench.forktail([bench.build("crowd"), str(processes), str(each)], "--cpu")
        recording = forktail.open(bench.recording)
        distinct = len({id(site.stack) for site in recording.heap()})  # equal ones are one object
        counts = [f"{len(recording.tree()):,}", f"{distinct:,}"]
        del recording
        rows.append(counts + _measure(bench, "view=allocated", steps))
    table(title, ["Processes", "Distinct stacks", *_HEADING], rows)


def stacks(bench: Bench) -> None:
    _crowds(bench, "Stacks", [(200, 100), (2000, 100)])


def beyond(bench: Bench) -> None:
    _crowds(bench, "Ten times as many stacks again", [(2000, 1000)])


def events(bench: Bench) -> None:
    program = bench.folder / "ticks"
    source = HERE / "programs" / "ticks.c"
    bench.run(["cc", "-O2", bench.run([FORKTAIL, "cflags"]).output.strip(), source, "-o", program])
    rows = []
    for count in 200_000, 2_000_000:
        bench.forktail([program, "1", str(count)], "--trace", "bench:*")
        recorded = sum(each.count for each in forktail.open(bench.recording).tracepoints())
        steps = ["tab=events&q=777", "tab=events&sort=Fields,up", "tab=events&t=0,100000000"]
        rows.append([f"{recorded:,}", *_measure(bench, "tab=events", steps)])
    table("Events", ["Events", *_HEADING], rows)


if __name__ == "__main__":
    if not shutil.which("chromium"):
        sys.exit("chromium is not on PATH; install it to measure pages")
    sys.exit(main(__doc__, [stacks, beyond, events]))
