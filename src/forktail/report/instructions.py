"""Hotspots as instructions, between their source lines."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache

from forktail.analysis.instructions import Part, Source, listed
from forktail.lines.page import Page
from forktail.model.instructions import Disassembly, Fold, Instruction
from forktail.model.spellings import shortened
from forktail.recording import Recording
from forktail.wording.frames import relative
from forktail.wording.instructions import origin, remark, source_words, spelled, why_no_code
from forktail.wording.numbers import counted, duration, percent
from forktail.wording.text import shorten

_FIGURES_WIDTH = 15
_CODE_WIDTH = 36
_LEAST_SOURCE_WIDTH = 30
_HOT_SHARE = 0.05


def _figures(row: Instruction | Fold, whole: int) -> str:
    times = row.cpu_ns, row.total_ns - row.cpu_ns
    return "".join(f"{percent(ns, whole) if ns else '':>6} " for ns in times) + " "


def _add_title(page: Page, it: Disassembly, whole: int) -> None:
    module = os.path.basename(it.module or "")
    name = it.function if len(it.function) + len(module) < page.width else shortened(it.function)
    page.add((name, "bold"), (f"  {module}" * (not name.startswith(f"{module}+")), "dim"))
    own = f"{percent(it.cpu_ns, whole)} of the time is its own ({counted(it.samples, 'sample')})"
    own = own if it.cpu_ns else "None of the time is its own"
    calls = f", and {percent(it.total_ns, whole)} with its calls" * (it.total_ns > it.cpu_ns)
    page.add(f"  {own}{calls}")
    if it.inlined:
        names = ", ".join(dict.fromkeys(map(shortened, it.inlined)))
        page.add(f"  It is shown for what is inlined into it: {names}")


def _add_code(page: Page, recording: Recording, it: Disassembly) -> None:
    lines_of, whole = cache(recording.source_lines), it.total_ns
    targets = {each.target for each in it.instructions}
    digits = max(len(f"{each.offset:#x}") for each in it.instructions)
    indent, place = " " * _FIGURES_WIDTH, ""
    heading = (
        f"{'SELF':>6} {'CALLS':>6}  of this function's {duration(whole)}; calls include the kernel"
    )
    page.add((heading, "bold"))
    for row in listed(it):
        if isinstance(row, Part):
            page.add(indent, (f"{row.symbol}:", "bold"))
        elif isinstance(row, Source):
            place = origin(row.frames)
            if text := source_words(lines_of(row.frames[0].file or ""), row.frames[0]):
                room = max(page.width - _FIGURES_WIDTH - len(place) - 2, _LEAST_SOURCE_WIDTH)
                page.add(indent, (shorten(text, room), "good"), (f"  {place}", "dim"))
                place = ""  # with no text to quote, it goes beside its first instruction
        elif isinstance(row, Fold):
            page.add(_figures(row, whole), (f"  ... {counted(row.count, 'instruction')}", "dim"))
        else:
            is_hot = row.cpu_ns >= _HOT_SHARE * whole
            mark = ">" if row.offset in targets else " "
            page.add(
                (_figures(row, whole), "bad" if is_hot else "plain"),
                (f"{mark} {row.offset:#{digits}x}  ", "dim"),
                (spelled(row), "bold" if is_hot else "plain"),
                (f"  {remark(row)}", "dim"),
                (
                    place
                    and f"{'':{max(_CODE_WIDTH - len(spelled(row) + remark(row)), 2)}}{place}",
                    "dim",
                ),
            )
            place = ""


def _add_doubts(page: Page, recording: Recording, it: Disassembly) -> None:
    files = {each.frames[0].file for each in it.instructions if each.frames[0].line}
    notes = [
        f"{relative(file)} was edited since the build, so its lines may be wrong or left out"
        for file in sorted(filter(None, files))
        if recording.is_edited(file, it.module)
    ]
    if not files:
        notes.append("For source lines, build with -g, or add --debuginfod or --debug-dir")
    if not it.complete:
        notes.append("Its extent is not known, so it is shown only as far as it was sampled")
    for note in notes:
        page.add((note, "dim"), cut=False)


def add_instructions(
    page: Page, recording: Recording, found: Sequence[Disassembly], whole: int
) -> None:
    for it in found:
        page.space()
        _add_title(page, it, whole)
        if it.instructions:
            page.space()
            _add_code(page, recording, it)
            _add_doubts(page, recording, it)
        else:
            page.add(("  No instructions: ", "warning"), why_no_code(it), cut=False)
    if any(it.instructions for it in found):
        page.space()
        text = "A sample often lands just after the instruction that took the time"
        text += "; --min-percent 0 unfolds the rest" * any(it.folds for it in found)
        page.add((text, "dim"), cut=False)
