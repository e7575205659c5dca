"""A site's course as a chart, the summary's lines on growth, and RSS that outgrows the heap."""

from __future__ import annotations

from collections.abc import Sequence

from forktail.lines.charts import chart
from forktail.lines.page import Page
from forktail.model.growth import RISING, Growth, ProcessGrowth, RssPart
from forktail.recording import Recording
from forktail.wording.frames import one_line
from forktail.wording.growth import SHAPES, mark_of
from forktail.wording.holders import held_by
from forktail.wording.numbers import counted, rate
from forktail.wording.recordings import about

_FRAGMENTATION = "That is fragmentation (freed memory that the allocator cannot give back),"
_RSS_CAUSES: dict[RssPart | None, tuple[str, ...]] = {
    "private": (_FRAGMENTATION, "or unrecorded private memory: stacks, old pages touched anew"),
    "shared": (
        "That is shared memory, of which it touches ever more pages.",
        "They count in the RSS of each process that has touched them, but are there only once",
    ),
    "file": ("That is pages of mapped files, which the kernel can take back when it needs them",),
    None: (
        _FRAGMENTATION,
        "or unrecorded memory: files, shared memory, stacks, old pages touched anew",
    ),
}


def owners(processes: Sequence[str]) -> str:
    return counted(len(processes), "process") if processes[1:] else processes[0]


def site_chart(site: Growth, until_ns: int, width: int) -> str:
    last = max(until_ns, site.timeline[-1][0]), site.end_bytes
    return chart([*site.timeline, last], width, from_zero=False)


def add_rss_finding(page: Page, recording: Recording, each: ProcessGrowth) -> None:
    if not (each.rss_outgrows_heap and each.rss):
        return
    explained = sum(part.bytes_per_second for part in (each.heap, each.mappings) if part)
    rest = f"grow at only {rate(explained, about(recording))}" if explained else "do not"
    finding = f"RSS of {each.process} grows at {rate(each.rss.bytes_per_second)}"
    page.add((f"{finding}, while its heap and mappings {rest}", "warning"), cut=False)
    for line in _RSS_CAUSES[each.rss_rises_in]:
        page.add(f"  {line}", cut=False)


def add_leading_growth(page: Page, recording: Recording) -> None:
    """Of the processes that run on. While a program that ends is at work, most of it grows."""
    for site, processes in recording.shared_growth(recording.running(), top=1):
        if site.shape not in RISING:
            continue
        (words, style), mark, who = SHAPES[site.shape], mark_of(recording, site), owners(processes)
        heading = f"{words.capitalize()} at {rate(site.bytes_per_second, mark)}"
        page.add((heading, style), f" in {who} (heap --growth): ", one_line(site.stack))
        if site.holder:
            page.add("  Its blocks are held by ", (held_by(site.holder), "bold"), " (holders)")
        found = (it.mappings if site.mapping else it.heap for it in recording.trends(processes))
        if wholes := [each for each in found if each]:
            pace = sum(each.bytes_per_second for each in wholes)
            course = f"{rate(pace, mark)}" if pace else SHAPES[wholes[0].shape][0]
            what = "all the mappings" if site.mapping else "the whole heap"
            page.add(f"  That is one site; {what} of {who}: {course}")
