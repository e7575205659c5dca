"""The one way from a plan to a finished recording, for the command line and for Python."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from forktail.capture.plan import Plan
from forktail.capture.run import Caller, Run
from forktail.recorder.local import LocalRun


def _new_run(plan: Plan, caller: Caller) -> Run:
    if not plan.is_remote:
        return LocalRun(plan, caller)
    from forktail.remote import RemoteRun

    return RemoteRun(plan, caller)


@contextlib.contextmanager
def record(plan: Plan, caller: Caller) -> Iterator[Run]:
    """Is entered once the recording has ended. The command may still be running."""
    with _new_run(plan, caller) as run:
        run.record()
        yield run
