"""The hot instructions of the hottest functions, for the pane beside the graph."""

from __future__ import annotations

import os

from forktail import bulk
from forktail.analysis.blame import is_own_source
from forktail.analysis.instructions import Part, Source, listed
from forktail.html.frames import text
from forktail.html.payload import Data
from forktail.model.instructions import NOT_IN_A_BINARY, Disassembly, Fold, Instruction
from forktail.recording.masked import MaskedRecording
from forktail.wording.instructions import origin, remark, source_words, why_no_code
from forktail.wording.numbers import counted

_FUNCTIONS = 8
_LEAST_SAMPLES = 10
_MOST_ROWS = 400
_WIDEST = 200


def _row(recording: MaskedRecording, it: Part | Source | Instruction | Fold) -> Data:
    if isinstance(it, Part):
        return {"note": text(f"{it.symbol}:", _WIDEST)}
    if isinstance(it, Source):
        frame = it.frames[0]
        lines = recording.source_lines(frame.file or "") if is_own_source(frame) else ()
        source = text(source_words(lines, frame), _WIDEST)
        return {"source": source, "note": text(origin(it.frames), _WIDEST)}
    times = {"own": it.cpu_ns, "total": it.total_ns}
    if isinstance(it, Fold):
        return times | {"note": f"… {counted(it.count, 'instruction')}"}
    return times | {"at": f"{it.offset:x}", "code": it.text, "note": text(remark(it), _WIDEST)}


def _listing(recording: MaskedRecording, it: Disassembly) -> Data:
    rows = list(listed(it))
    inlined = {frame.function for each in it.instructions if each.samples for frame in each.frames}
    problem = "" if rows else f"No instructions: {why_no_code(it)}."
    if len(rows) > _MOST_ROWS:
        rows, problem = [], "Its time is spread widely; forktail hotspots --asm lists it."
    return {
        "name": text(it.function),
        "inlined": [text(name) for name in sorted(filter(None, inlined - {it.function}))],
        "module": text(os.path.basename(it.module or "")),
        "total": it.total_ns,
        "rows": [_row(recording, each) for each in rows],
        "problem": text(problem),
    }


def listings(recording: MaskedRecording) -> list[Data]:
    if bulk.total(recording.hotspot_rows().samples) < _LEAST_SAMPLES:
        return []
    return [
        _listing(recording, each)
        for each in recording.disassembly(top=_FUNCTIONS, min_percent=1)
        if each.samples >= _LEAST_SAMPLES and each.problem not in NOT_IN_A_BINARY
    ]
