"""Requests to the collector of a recording in progress."""

from __future__ import annotations

import os
import socket

from forktail.capture.tracing import checked_glob
from forktail.errors import InputError, LaunchError

_PATIENCE_SECONDS = 30
_REFRESH_SECONDS = 2


def _connect(folder: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(_PATIENCE_SECONDS)
    try:
        fd = os.open(folder, os.O_PATH | os.O_DIRECTORY)
        try:
            connection.connect(f"/proc/self/fd/{fd}/control")  # its own path may be too long
        finally:
            os.close(fd)
    except OSError:
        connection.close()
        raise
    return connection


def is_in_progress(folder: str) -> bool:
    try:
        _connect(folder).close()
    except (TimeoutError, BlockingIOError):  # its collector is stopped
        return True
    except OSError:
        return False
    return True


def refresh(folder: str, *, with_totals: bool = True) -> bool:
    """Has a recording in progress brought up to date. Returns whether a collector did so."""
    try:
        with _connect(folder) as connection:
            connection.settimeout(_REFRESH_SECONDS)
            connection.send(b"refresh" if with_totals else b"glance")
            return connection.recv(16) == b"ok"
    except OSError:
        return False


def send_request(folder: str, action: str, glob: str | None = None) -> bool:
    """Returns once it has taken effect: False if a glob fits no tracepoint reached so far."""
    if action not in ("enable", "disable", "snapshot", "stop"):
        raise InputError(f"{action!r} is not one of enable, disable, snapshot and stop")
    if (action in ("enable", "disable")) != (glob is not None):
        raise InputError(f"{action} takes {'a glob' if glob is None else 'no glob'}")
    try:
        request = action if glob is None else f"{action} {checked_glob(glob)}"
        with _connect(folder) as connection:
            connection.send(request.encode())
            answer = connection.recv(1024).decode(errors="replace")
            if action == "stop":
                connection.recv(1)
    except LaunchError as error:
        raise InputError(str(error)) from None
    except (TimeoutError, BlockingIOError):
        raise InputError(f"the collector of {folder} does not answer; it may be stopped") from None
    except PermissionError:
        raise InputError(f"{folder} is another user's; run this as that user") from None
    except OSError:
        answer = ""
    if not answer:
        raise InputError(f"{folder} is not being recorded; give the folder of a running record")
    if answer.startswith("error "):
        raise InputError(f"{folder}: {answer.removeprefix('error ')}")
    return answer == "ok"
