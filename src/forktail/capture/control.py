"""Requests to the collector of a recording in progress."""

from __future__ import annotations

import contextlib
import os
import socket
from dataclasses import dataclass

from forktail.capture.signals import CHECK_SECONDS
from forktail.capture.tracing import checked_glob
from forktail.errors import InputError, LaunchError

ACTIONS = ("enable", "disable", "snapshot", "scan", "stop")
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


@dataclass(frozen=True, slots=True)
class ScanResult:
    """Of one request to scan a recording's running processes."""

    scanned: int
    failed: int
    longest_pause_ns: int
    longest_scan_ns: int


def _await_sequel(connection: socket.socket) -> str:
    """For as long as it takes, since a scan has a limit of its own, by the heap's size.

    A blocking read could miss a Ctrl-C that came just before it. It could also report a hang-up
    ahead of the last message, which a read after a poll cannot.
    """
    connection.settimeout(CHECK_SECONDS)
    while True:
        with contextlib.suppress(TimeoutError):
            return connection.recv(1024).decode(errors="replace")


def _exchange(folder: str, request: str) -> tuple[str, str]:
    """The answer, and for a request that takes a while, what follows once it is done."""
    answer = sequel = ""
    try:
        with _connect(folder) as connection:
            connection.send(request.encode())
            answer = connection.recv(1024).decode(errors="replace")
            if answer == "ok" and request in ("scan", "stop"):
                sequel = _await_sequel(connection)
    except (TimeoutError, BlockingIOError):
        raise InputError(f"the collector of {folder} does not answer; it may be stopped") from None
    except PermissionError:
        raise InputError(f"{folder} is another user's; run this as that user") from None
    except OSError:
        pass
    if not answer:
        raise InputError(f"{folder} is not being recorded; give the folder of a running record")
    if answer.startswith("error "):
        raise InputError(f"{folder}: {answer.removeprefix('error ')}")
    return answer, sequel


def request_scan(folder: str) -> ScanResult:
    """Returns once the verdicts are in the recording."""
    if not (figures := _exchange(folder, "scan")[1]):
        raise InputError(f"the recording {folder} ended before its scan did")
    return ScanResult(*map(int, figures.split()))


def send_request(folder: str, action: str, glob: str | None = None) -> bool:
    """Returns once it has taken effect.

    The result is False if a glob fits no tracepoint reached so far, or a process was not scanned.
    """
    if action not in ACTIONS:
        raise InputError(f"{action!r} is not one of {', '.join(ACTIONS)}")
    if (action in ("enable", "disable")) != (glob is not None):
        raise InputError(f"{action} takes {'a glob' if glob is None else 'no glob'}")
    if action == "scan":
        return not request_scan(folder).failed
    try:
        request = action if glob is None else f"{action} {checked_glob(glob)}"
    except LaunchError as error:
        raise InputError(str(error)) from None
    return _exchange(folder, request)[0] == "ok"
