"""Short descriptions of processes."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Sequence

from forktail.model.processes import Process, signal_name
from forktail.recording import Recording
from forktail.wording.text import shorten

UNSEEN = "[processes too short to be seen]"


def quoted(argv: Sequence[str]) -> str:
    """For reading, not for a shell: its way of writing a quote inside quotes is hard on the eye."""
    return " ".join(f'"{word}"' if "'" in word else shlex.quote(word) for word in argv)


def command(process: Process) -> str:
    """Its command line, after the name that it took if it renamed itself."""
    argv = process.argv
    line = quoted([os.path.basename(argv[0]) or argv[0], *argv[1:]]) if argv else process.name
    started_as = {os.path.basename(argument)[:15] for argument in (*argv[:2], process.exe or "")}
    renamed = argv and process.name[:15] not in started_as
    return f"[{process.name}] {line}" if renamed else line


def ending(process: Process) -> str:
    end = process.end
    if end is None:
        return "running" if process.end_ns is None else "ended"
    if end.exec:
        return f"exec {end.exec}"
    return signal_name(end.signal) if end.signal else f"exit {end.code}"


def commands(recording: Recording, ids: Sequence[str], width: int) -> str:
    """Who these processes were, in as much detail as fits."""
    first = recording.process(ids[0])
    if len(ids) == 1:
        return shorten(f"{first.id} (pid {first.pid}): {command(first)}", width)
    counts = Counter(command(recording.process(id)) for id in ids)
    names = [name if count == 1 else f"{name} (x{count})" for name, count in counts.most_common()]
    text = f"{len(ids)} processes: "
    for shown, name in enumerate(names):
        rest = f" and {len(names) - shown - 1} more" if shown + 1 < len(names) else ""
        if not shown:
            text += shorten(name, max(width - len(text) - len(rest), 20))
        elif len(text) + 2 + len(name) + len(rest) <= width:
            text += f", {name}"
        else:
            return f"{text} and {len(names) - shown} more"
    return text
