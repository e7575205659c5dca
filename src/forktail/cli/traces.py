"""What the commands that read any CTF trace share."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from forktail.capture.chunk_folders import latest_run
from forktail.cli.output import new_page, show, write
from forktail.ctf import Damage, Trace, open_trace
from forktail.ctf.damage import Loss
from forktail.errors import InputError
from forktail.lines.page import Page
from forktail.report import losses
from forktail.wording.losses import Document

if TYPE_CHECKING:
    from forktail.ctf.check import Verdict

_METADATA_COPY = "metadata.copy"


def choose(paths: Sequence[str]) -> Sequence[str]:
    """With none given: the trace in this folder, or else the newest recording."""
    if paths or os.path.isfile("metadata") or is_recording(["."]):
        return paths or ["."]
    from forktail.recording import newest_recording

    try:
        return [newest_recording()]
    except InputError:
        raise InputError("there is no trace or recording in this folder; name one") from None


def is_recording(paths: Sequence[str]) -> bool:
    if len(paths) != 1:
        return False
    return os.path.isfile(os.path.join(paths[0], _METADATA_COPY)) or bool(latest_run(paths[0]))


def recording_of(paths: Sequence[str]) -> str | None:
    """The recording that is named, or whose tracepoints are."""
    parent, name = os.path.split(os.path.abspath(paths[0]))
    if is_recording(paths):
        return paths[0]
    return parent if len(paths) == 1 and name == "events" and is_recording([parent]) else None


def is_in_progress(paths: Sequence[str]) -> bool:
    """If these are of a recording that goes on, it is also brought up to date."""
    if not (folder := recording_of(paths)):
        return False
    from forktail.recording.load.folder import bring_up_to_date

    return bring_up_to_date(folder)


def open_traces(paths: Sequence[str], *, in_progress: bool = False) -> Trace:
    """A recording has two copies of each metadata, and the intact one is used."""
    if not (folder := recording_of(paths)):
        return open_trace(*paths)
    while chunks := latest_run(folder):
        try:
            return open_trace(*chunks)
        except InputError:
            if all(map(os.path.isdir, chunks)):  # or else --keep has deleted one meanwhile
                raise
    from forktail.recording.load.folder import intact_metadata

    def by_folder(copies: dict[tuple[str, str], bytes]) -> dict[str, bytes]:
        return {os.path.dirname(names[0]): metadata for names, metadata in copies.items()}

    if in_progress:
        from forktail.ctf.follow import GrowingTrace

        return GrowingTrace(paths[0], lambda: by_folder(intact_metadata(folder)))
    copies = intact_metadata(folder)
    trace = open_trace(paths[0], metadata=by_folder(copies))
    is_changing = os.path.exists(os.path.join(folder, "control"))
    for names, metadata in copies.items() if is_recording(paths) and not is_changing else ():
        for name in (name for name in names if not _holds(os.path.join(folder, name), metadata)):
            cause = "it is missing or changed; the recording's other copy was used"
            trace.add_damage(Damage(name, 0, 0, "bad-metadata", cause))
    return trace


def _holds(path: str, content: bytes) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(content) + 1) == content


class Findings:
    """Prints each damage as it is found, since there may be more than memory should hold."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._rows = 0

    def add(self, loss: Loss) -> None:
        if not isinstance(loss, Damage):
            return
        if self._as_json:
            start = "," if self._rows else '{\n "schema": 1,\n "damage": ['
            write(sys.stdout, [f"{start}\n  {json.dumps(losses.damage_row(loss))}"])
        else:
            page = new_page(sys.stdout)
            losses.add_damage(page, loss)
            show(sys.stdout, page)
        self._rows += 1

    def end_json(self, content: Document) -> None:
        start = "\n ]" if self._rows else '{\n "schema": 1,\n "damage": []'
        rest = (f',\n "{name}": {json.dumps(value)}' for name, value in content.items())
        write(sys.stdout, [start, *rest, "\n}\n"])

    def summary(self, verdict: Verdict) -> Page:
        page = new_page(sys.stdout)
        if self._rows:
            page.add("")
        losses.add_verdict(page, verdict)
        return page
