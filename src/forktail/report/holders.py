"""What keeps memory alive, as text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from forktail.analysis.holders import alike, weight, with_blamed_sites
from forktail.lines.gaps import add_gaps
from forktail.lines.notes import add_notes
from forktail.lines.page import Page
from forktail.lines.stacks import add_chain
from forktail.model.gaps import Gap
from forktail.model.holders import HeldSite, Holder, Root
from forktail.recording import Recording
from forktail.wording import holders as words
from forktail.wording.frames import from_blamed, source_line
from forktail.wording.numbers import counted, signed, size
from forktail.wording.processes import commands
from forktail.wording.recordings import moment

if TYPE_CHECKING:
    from forktail.recording.holders.rows import HolderRow

_NOTABLE_SHARE = 0.1
_USUAL_TOP, _LEAST_SHARE = 10, 0.01


def _amount(now: int, before: int | None) -> str:
    return size(now) if before is None else signed(now - before)


def _add_site(page: Page, recording: Recording, root: Root, site: HeldSite) -> None:
    add_chain(page, f"  {_amount(site.bytes, site.begin_bytes):>11}  ", site.stack)
    frames = from_blamed(site.stack)
    if frames and (line := source_line(recording, frames[0])):
        page.add(" " * 17, line)
    if site.path:
        page.add(" " * 17, (f"by way of {words.way(root, site.path)}", "dim"), cut=False)


def _add_holder(page: Page, recording: Recording, group: list[HolderRow], sites: int) -> None:
    first = with_blamed_sites(group[0], sites)
    holders = [row.holder for row in group]
    now, blocks = sum(it.bytes for it in holders), sum(it.blocks for it in holders)
    before = None if first.begin_bytes is None else sum(it.begin_bytes or 0 for it in holders)
    detail = f"in {counted(blocks, 'block')}" if before is None else f"to {size(now)}"
    owner, nature = words.owner(first)
    page.space()
    page.add(
        (f"{_amount(now, before)} {detail}, {owner}", "bold"),
        (f"  ({nature})" * bool(nature), "dim"),
        cut=False,
    )
    page.add("  in ", commands(recording, [it.process for it in holders], page.width - 5))
    if group[1:]:
        amount = _amount(first.bytes, first.begin_bytes)
        page.add((f"  The sites are those of {first.process}, which has the most: {amount}", "dim"))
    shown = [it for it in first.sites if it.bytes != it.begin_bytes]
    for site in shown:
        _add_site(page, recording, first.root, site)
    if before is None and (rest := first.site_count - len(shown)):
        left = size(first.bytes - sum(it.bytes for it in shown))
        hint = f"--sites {first.site_count}"
        page.add((f"  {left:>11}  in {counted(rest, 'more site')}: {hint}", "dim"))


def _when(recording: Recording, holders: Sequence[Holder]) -> str:
    def span(moments: list[int]) -> str:
        first, last = moment(recording, min(moments)), moment(recording, max(moments))
        return first if first == last else f"{first} to {last}"

    now = span([it.time_ns for it in holders])
    begins = [it.begin_ns for it in holders if it.begin_ns is not None]
    return f"from the scan at {span(begins)} to that at {now}" if begins else f"as scanned at {now}"


def _add_total(page: Page, recording: Recording, holders: Sequence[Holder]) -> None:
    total, compares = sum(it.bytes for it in holders), holders[0].begin_bytes is not None
    before = sum(it.begin_bytes or 0 for it in holders) if compares else None
    page.add((f"Held in all: {_amount(total, before)}", "bold"), f", {_when(recording, holders)}")
    processes = list({it.process for it in holders})
    scans = [it.process for it in recording.scans(processes) if not it.cause and not it.stands]
    if scans and not compares:
        page.add(("There are earlier scans: --begin +0 shows whose share grew since", "dim"))
    if recording.attached:
        page.add((words.AFTER_ATTACH, "dim"), cut=False)


def add_holders(
    page: Page,
    recording: Recording,
    rows: Sequence[HolderRow],
    gaps: Sequence[Gap],
    top: int | None,
    sites: int,
) -> None:
    add_notes(page, recording)
    groups = alike([row for row in rows if row.holder.bytes != row.holder.begin_bytes])
    if top is None:
        least = _LEAST_SHARE * sum(abs(weight(group)) for group in groups)
        top = min(sum(weight(group) >= least for group in groups) or 1, _USUAL_TOP)
    for group in groups[:top]:
        _add_holder(page, recording, group, sites)
    page.space()
    if rest := groups[top:]:
        total = sum(map(weight, rest))
        amount = size(total) if rows[0].before is None else signed(total)
        page.add((f"{amount} more in {counted(len(rest), 'holder')}: --top {len(groups)}", "dim"))
    if rows:
        _add_total(page, recording, [row.holder for row in rows])
    elif gaps:
        page.add(("No holder is known", "warning"))
    else:
        page.add("Nothing is held: each block was freed, or is a leak")
    add_gaps(page, recording, gaps)


def add_leading_holder(page: Page, recording: Recording, reachable: int) -> None:
    """For the summary, where one root has a notable part of what is still reachable."""
    for group in alike(recording.holder_rows())[:1]:
        if (held := weight(group)) >= _NOTABLE_SHARE * reachable:
            owner = words.held_by(group[0].holder.root)
            page.add(("Still reachable: ", "bold"), f"{size(held)} is held by {owner} (holders)")
