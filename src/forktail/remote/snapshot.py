"""One look at every thread of a tree on another machine."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence

from forktail.capture.plan import Plan
from forktail.capture.run import Caller
from forktail.errors import InputError, LaunchError
from forktail.model.lookup import Lookup
from forktail.recording import Recording
from forktail.remote.run import RemoteRun


def remote_snapshot(
    host: str,
    pids: Sequence[int],
    lookup: Lookup,
    *,
    ssh_command: str | None,
    tell: Callable[[str], None] = lambda _line: None,
) -> Recording:
    """Its folder is gone by the time that it is returned."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as said:
        output = os.path.join(folder.replace("%", "%%"), "snapshot")
        try:
            plan = Plan(pids=pids, snapshot=True, output=output, ssh=host, ssh_command=ssh_command)
            with RemoteRun(plan, Caller(popen={"stderr": said}, tell=tell)) as run:
                run.record()
                run.wait_for_command()
                return run.open(lookup)
        except LaunchError as error:
            said.seek(0)
            last_words = said.read().decode(errors="replace").partition("forktail: ")[2].strip()
            raise InputError(f"{host}: {last_words}" if last_words else str(error)) from None
