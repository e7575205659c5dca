"""Fetches the binaries that this machine lacks, so that even without a sysroot there are names."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Callable

from forktail.ctf.writer import open_privately
from forktail.recording import Recording
from forktail.recording.load.decode import binaries_of
from forktail.recording.load.folder import newest_part, open_recorded_trace
from forktail.remote.connection import Connection, Dropped

_WORTH_A_LINE_BYTES = 16 << 20


def _fetch(connection: Connection, path: str, copy: str) -> bool:
    """The reader checks its build id, as it does of any copy."""
    draft, name = f"{copy}.part", shlex.quote(path)
    try:
        os.makedirs(os.path.dirname(copy), 0o700, exist_ok=True)
        with open(draft, "wb", opener=open_privately) as file:
            is_whole = connection.ask_into(file, f"[ -f {name} ] && cat {name}")
        if is_whole:
            os.replace(draft, copy)
        return is_whole
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def fetch_lacking(
    connection: Connection, recording: Recording, tell: Callable[[str], None]
) -> bool:
    """Returns whether any came. Their names show when the recording is opened again."""
    folder = newest_part(recording.path)  # the last chunk names every binary of its run
    lacking = [gap.reason for gap in recording.gaps() if gap.code in ("missing", "mismatch")]
    lacking += recording._names.lacking_for_variables()
    has_news = False
    with contextlib.suppress(Dropped, OSError, KeyboardInterrupt):  # then the gaps stand
        binaries = binaries_of(open_recorded_trace(folder)) if lacking else {}
        for id, binary in binaries.items():
            path, build_id = binary.path, binary.build_id
            if not (build_id and path[:1] == "/" and any(build_id in each for each in lacking)):
                continue
            if binary.size > _WORTH_A_LINE_BYTES:
                tell(f"fetching {path} ({binary.size >> 20} MiB) for its names; Ctrl-C skips")
            has_news |= _fetch(connection, path, os.path.join(folder, "binaries", str(int(id))))
    return has_news
