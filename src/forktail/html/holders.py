"""What keeps memory alive, in the words of `forktail holders`."""

from __future__ import annotations

from forktail.analysis.holders import with_blamed_sites
from forktail.html.frames import text
from forktail.html.payload import Data
from forktail.model.holders import HeldSite, Holder
from forktail.model.processes import process_index
from forktail.recording.masked import MaskedRecording
from forktail.wording import holders as words
from forktail.wording.frames import from_blamed, one_line, source_line
from forktail.wording.gaps import gap_notes
from forktail.wording.numbers import counted, size
from forktail.wording.text import capitalized

_SITES = 10


def holder_list(recording: MaskedRecording, with_source: bool, most: int) -> Data:
    def site(holder: Holder, it: HeldSite) -> Data:
        frames = from_blamed(it.stack) if with_source else ()
        return {
            "bytes": it.bytes,
            "blocks": it.blocks,
            "chain": text(one_line(it.stack)),
            "source": text((frames and source_line(recording, frames[0])) or ""),
            "way": text(words.way(holder.root, it.path)) if it.path else "",
        }

    def row(number: int, it: Holder) -> Data:
        owner, nature = words.owner(it)
        return {
            "id": str(number),
            "process": process_index(it.process),
            "name": text(words.held_by(it.root)),
            "owner": text(capitalized(owner)),
            "nature": text(nature),
            "kind": it.root.kind,
            "bytes": it.bytes,
            "blocks": it.blocks,
            "time": max(it.time_ns - recording.start_ns, 0),
            "sites": [site(it, each) for each in it.sites],
            "siteCount": it.site_count,
        }

    rows = recording.holder_rows()
    gaps = [gap for gap in recording.holder_gaps() if gap.what == "holders"]
    notes = [*map(capitalized, gap_notes(gaps)), *[words.AFTER_ATTACH] * recording.attached]
    if rest := rows[most:]:
        left_out = f"{counted(len(rest), 'more holder')} with {size(sum(it.weight for it in rest))}"
        notes.append(f"{left_out} did not fit; forktail holders has them all")
    holders = (with_blamed_sites(each, _SITES) for each in rows[:most])
    return {"rows": [row(*each) for each in enumerate(holders)], "notes": notes}
