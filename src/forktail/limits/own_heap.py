"""Records the heap of the calling process while it runs a function."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import signal
import subprocess
from collections.abc import Callable

from forktail.capture.plan import Plan
from forktail.capture.session import Session
from forktail.errors import LaunchError
from forktail.model.frames import Stack
from forktail.recording import Recording

_PR_SET_PTRACER = 0x59616D61
# The collector takes its parent for a part of forktail, and would not attach to that.
_GO_BETWEEN = ("/bin/sh", "-c", '"$@"; exit', "forktail")


class NotRecordedError(Exception):
    """Not a LaunchError, since the function may raise one of those itself."""


def _let_trace(pid: int) -> None:
    """Under Yama, that process and its descendants may then trace this one. 0 takes it back."""
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, *map(ctypes.c_ulong, (pid, 0, 0, 0)))


def _attach(folder: str) -> Session:
    try:
        session = Session(Plan(pids=[os.getpid()], heap=True, output=folder))
        # In a session of its own, since Ctrl-C is for the function.
        session.start(through=_GO_BETWEEN, stdin=subprocess.DEVNULL, start_new_session=True)
    except LaunchError as error:
        raise NotRecordedError(str(error)) from None
    return session


def _detach(session: Session) -> None:
    if session.collector_pid:
        with contextlib.suppress(ProcessLookupError):
            os.kill(session.collector_pid, signal.SIGTERM)
    session.wait_for_command()


def _call(function: Callable[[], object]) -> None:
    function()


def is_overhead(stack: Stack) -> bool:
    """Whether it is of the steps before or after the function."""
    here = _call.__code__.co_filename
    innermost = next((frame for frame in stack if frame.file == here), None)
    return innermost is not None and innermost.function != _call.__name__


def record_call(function: Callable[[], object], folder: str) -> Recording:
    # A full collection also frees the dead objects that Python would use again unseen.
    gc.collect()
    _let_trace(os.getpid())
    try:
        session = _attach(folder)
        try:
            _call(function)
            gc.collect()
        finally:
            _detach(session)
    finally:
        _let_trace(0)
    if session.unwritten or not session.finished:
        raise NotRecordedError(session.unwritten or "the collector was killed")
    return Recording(session.folder)
