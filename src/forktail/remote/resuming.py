"""Fetches what a device had to keep when its connection or the workstation's disk failed."""

from __future__ import annotations

import contextlib
import re
import shlex
from collections.abc import Callable

from forktail.capture.destination import UNSENT_FILE
from forktail.errors import InputError
from forktail.recording import Recording
from forktail.relay.joining import join
from forktail.remote.binaries import fetch_lacking
from forktail.remote.connection import Connection

_RUN_FOLDER = re.compile(r"(.*/forktail-run-[0-9a-f]+)/recording/?")


def fetch_unsent(
    host: str, ssh_command: str | None, folder: str, recording: str, tell: Callable[[str], None]
) -> bool:
    """Returns whether the recording is now whole, in which case the device keeps nothing."""
    there = shlex.quote(folder)
    path = f"{there}/{UNSENT_FILE}"
    with contextlib.closing(Connection(host, ssh_command)) as connection:
        connection.log_in()
        if connection.ask(f"[ -d {there}/trace ]") is not None:
            raise InputError(f"{folder} on {host} is the whole recording; copy it as it is")
        if connection.ask(f"[ -f {path} ]") is None:
            raise InputError(
                f"{folder} on {host} holds nothing to send; either all of it has arrived, or the "
                "device has not yet noticed that the connection is gone"
            )
        reader = connection.start_reading(f"cat <{path}")
        if is_whole := join(reader, recording):
            run = _RUN_FOLDER.fullmatch(folder)
            connection.ask(f"rm {path} && rmdir {there} {shlex.quote(run[1]) if run else ''}")
            fetch_lacking(connection, Recording(recording), tell)  # the rest may need more files
        return is_whole
