"""A site's course as a chart, and RSS that outgrows the heap."""

from __future__ import annotations

from forktail.lines.charts import chart
from forktail.lines.page import Page
from forktail.model.growth import Growth, ProcessGrowth
from forktail.recording import Recording
from forktail.wording.numbers import rate
from forktail.wording.recordings import about


def site_chart(site: Growth, until_ns: int, width: int) -> str:
    return chart([*site.timeline, (until_ns, site.end_bytes)], width, from_zero=False)


def add_rss_finding(page: Page, recording: Recording, each: ProcessGrowth) -> None:
    if not (each.rss_outgrows_heap and each.rss):
        return
    explained = sum(part.bytes_per_second for part in (each.heap, each.mappings) if part)
    rest = f"grow at only {rate(explained, about(recording))}" if explained else "do not"
    finding = f"RSS of {each.process} grows at {rate(each.rss.bytes_per_second)}"
    page.add((f"{finding}, while its heap and mappings {rest}", "warning"), cut=False)
    page.add("  That is fragmentation (freed memory that the allocator cannot give back),")
    page.add("  or unrecorded memory: files, shared memory, stacks, old pages touched anew")
