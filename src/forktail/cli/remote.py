"""The part of forktail record that is about --ssh."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from typing import Any

from forktail.capture.plan import Plan
from forktail.capture.terminal import in_foreground
from forktail.cli.output import complain
from forktail.cli.progress import Progress
from forktail.recording import Recording
from forktail.remote import RemoteSession
from forktail.remote.session import SSH_FAILED

_CANNOT_RECORD = 125
_ENDING_SECONDS = 1


def _flags(given: dict[str, Any]) -> list[str]:
    values = {"spool": given["spool"], "relay-timeout": given["relay_timeout"]}
    flags = [f"--{name}={value:f}" for name, value in values.items() if value is not None]
    return flags + ["--quiet"] * given["quiet"]


def record_there(plan: Plan, given: dict[str, Any], summarise: Callable[[Recording], int]) -> int:
    host, is_quiet = given["host"], given["quiet"]
    # A terminal has one output, so with either of ours redirected the command gets pipes.
    terminal = bool(plan.command) and all(map(os.isatty, range(3))) and in_foreground()

    def on_start() -> None:
        if not (plan.command or is_quiet) and os.isatty(2):
            complain(f"recording {host} into {session.folder}; Ctrl-C ends it")

    with RemoteSession(
        plan,
        host,
        ssh_command=given["ssh_command"],
        flags=_flags(given),
        forwards_signals=True,
        tell=(lambda _line: None) if is_quiet else complain,
    ) as session:
        result = session.record(terminal=terminal, on_start=on_start)
        # A command that outlives its recording is not waited for, unless it has the terminal.
        if terminal:
            session.wait_for_command()
        session.command_has_ended(_ENDING_SECONDS)
        if not result.has_begun:
            status = session.wait_for_command()
            if status is None:
                complain(f"the connection to {host} was lost before anything was recorded")
            elif session.has_kept_frames():
                complain(session.remedy())
            return status or _CANNOT_RECORD
        if result.problem:
            complain(f"{result.problem}; {session.folder} has what came until then")
            session.wait_for_command()  # until then the device goes on recording
            if session.has_kept_frames():
                complain(session.remedy())
        with Progress("Naming the stacks", not is_quiet and session.command_has_ended()):
            recording = session.open(given["debug_dirs"], given["sysroot"])
        verdict = summarise(recording)
        status = session.wait_for_command()
    if status is None:
        status = SSH_FAILED if result.problem or recording.status is None else recording.status
    # A shell breaks off a loop or a script at Ctrl-C only if its child dies of the signal.
    was_killed = signal.SIGINT in session.signals and status == 128 + signal.SIGINT
    if was_killed and os.getsid(0) != os.getpid() and in_foreground():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return status or verdict
