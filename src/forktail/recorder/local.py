"""One recording on this machine."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
from typing import TYPE_CHECKING

from forktail.capture.chunk_folders import latest_run
from forktail.capture.destination import UNSENT_FILE
from forktail.capture.plan import Plan
from forktail.capture.run import Caller, Run
from forktail.capture.standin import (
    StandIn,
    attach_until_interrupted,
    descendants,
    move_to_background,
)
from forktail.model.lookup import Lookup
from forktail.probes import new_session
from forktail.wording.text import shorten

if TYPE_CHECKING:
    from forktail.recording import Recording

_MOST_NAMED = 3


class LocalRun(Run):
    def __init__(self, plan: Plan, caller: Caller) -> None:
        self._plan, self._caller = plan, caller
        self._session = new_session(plan)
        self._session.on_relay = self._tell_of_relay
        self._stand_in: StandIn | None = None
        self.folder = self._session.folder

    def record(self) -> None:
        session = self._session
        self._start()
        for refusal in [] if self._plan.quiet else session.refusals[:_MOST_NAMED]:
            self._caller.tell(refusal)
        self._caller.on_start(self.folder)
        if self._stand_in:
            session.wait_for_recording(self._tell_whom_we_wait_for)
        if not (session.finished and self.command_runs_on()):  # else it outlives --duration
            self.wait_for_command()
        self._take_stock()

    def _start(self) -> None:
        if not self._caller.stands_in:
            self._session.start(**self._caller.popen)
        elif not self._plan.command:
            attach_until_interrupted(self._session)
        elif self._plan.background:
            move_to_background(self._session, keep_stderr=not self._plan.quiet)
        else:
            self._stand_in = StandIn(self._session)
            self._stand_in.start()

    def _tell_of_relay(self, word: str, sentence: str) -> None:
        if word != "sent" or not self._plan.quiet:
            self._caller.tell(sentence)

    def _tell_whom_we_wait_for(self) -> None:
        collector = self._session.collector_pid
        alive = descendants(collector) if collector else []
        names = [f"{shorten(command, 40)} (pid {pid})" for pid, command in alive[:_MOST_NAMED]]
        if rest := len(alive) - len(names):
            names.append(f"{rest} more")
        self._caller.tell(
            f"the command has ended; waiting for {', '.join(names) or 'its descendants'}. "
            "Ctrl-C ends the recording, and --wait-timeout sets a limit"
        )

    def _has(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.folder, name))

    def _take_stock(self) -> None:
        session = self._session
        # One that was to be sent is here if no relay took it.
        self.is_here = not self._plan.to or self._has("trace") or bool(latest_run(self.folder))
        if self.is_here and session.unwritten:
            self.problem = f"part of {self.folder} could not be written: {session.unwritten}"
        elif self.is_here and not session.finished:
            self.problem = f"the collector was killed; {self.folder} has what it wrote until then"
        elif not session.finished:
            self.problem = (
                f"the collector has ended early: {session.unwritten or 'it was killed'}; "
                "the relay has what was sent until then"
            )
            if not self._has(UNSENT_FILE):
                import shutil

                shutil.rmtree(self.folder, ignore_errors=True)

    def remedy(self) -> str | None:
        if self.is_here or not self._has(UNSENT_FILE):
            return None
        plan = self._plan
        words = ["forktail", "resume", os.path.abspath(self.folder), "--to", str(plan.to)]
        words += ["--token-file", os.path.abspath(plan.token_file)] if plan.token_file else []
        return f"to send the rest, run: {shlex.join(words)}"

    def open(self, lookup: Lookup) -> Recording:
        from forktail.recording import Recording

        return Recording(self.folder, **lookup)

    def command_runs_on(self) -> bool:
        return bool(self._plan.command) and self._session.status is None

    def wait_for_command(self) -> int | None:
        return (self._stand_in or self._session).wait_for_command()

    def exit_status(self) -> int:
        return self._stand_in.wait_for_command() if self._stand_in else 0

    def was_interrupted(self) -> bool:
        return bool(self._stand_in and self._stand_in.was_interrupted)

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        collector = self._session.collector_pid
        if failure and collector and not self._plan.command:  # nothing else would end it
            with contextlib.suppress(ProcessLookupError):
                os.kill(collector, signal.SIGTERM)
