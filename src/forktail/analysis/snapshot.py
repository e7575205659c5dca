"""One look at every thread of a live tree."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence

from forktail.capture.plan import Plan
from forktail.capture.session import Session
from forktail.errors import InputError, LaunchError
from forktail.model.lookup import Lookup
from forktail.recording import Recording


def take_snapshot(pids: Sequence[int], lookup: Lookup) -> Recording:
    """Its folder is gone by the time that it is returned."""
    with tempfile.TemporaryDirectory() as folder:
        output = os.path.join(folder.replace("%", "%%"), "snapshot")
        try:
            session = Session(Plan(pids=pids, snapshot=True, output=output))
            session.start()
        except LaunchError as error:
            raise InputError(str(error)) from None
        session.wait_for_command()
        return Recording(session.folder, **lookup)
