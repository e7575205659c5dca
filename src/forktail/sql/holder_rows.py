"""The rows of the table of what keeps memory alive."""

from __future__ import annotations

from forktail.recording import Recording
from forktail.sql.rows import Rows
from forktail.sql.stacks import Stacks


def holders(recording: Recording, stacks: Stacks) -> Rows:
    if "heap" not in recording.recorded or not recording.tells_of_holders:
        return
    found = [(row.holder, site) for row in recording.holder_rows() for site in row.sites()]
    ids = stacks.ids_by_number(each for _, site in found for each in site[2:])
    for it, (size, blocks, stack, before) in found:
        root = it.root.kind, it.root.name, it.root.module, [each.name for each in it.shared_by]
        yield it.process, it.time_ns, *root, size, blocks, ids[stack], ids[before]
