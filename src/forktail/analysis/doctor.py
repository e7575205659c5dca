"""What works on this machine, found by making a small recording and reading it."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass

from forktail.capture.plan import Plan
from forktail.capture.session import Session
from forktail.errors import ForktailError
from forktail.recording import Recording

_LOST_BYTES = 54321
_TRIAL = f"""
import _thread, ctypes, os, time
_thread.start_new_thread(time.sleep, (60,))
for _ in range(8):
    ctypes.CDLL(None).malloc({_LOST_BYTES})
os._exit(0)
"""


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    required: bool
    """Whether nothing can be recorded without it."""
    detail: str
    remedy: str | None


def _setting(name: str) -> str | None:
    try:
        with open(f"/proc/sys/{name.replace('.', '/')}") as file:
            return file.read().strip()
    except OSError:
        return None


def _record_trial(folder: str) -> Recording:
    command = [sys.executable, "-ISc", _TRIAL]
    session = Session(Plan(command, output=os.path.join(folder.replace("%", "%%"), "trial")))
    session.start(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    session.wait_for_command()
    return Recording(session.folder)


def _heap(trial: Recording) -> Check:
    if any(site.allocated_bytes % _LOST_BYTES == 0 < site.allocated_bytes for site in trial.heap()):
        return Check("heap", True, True, "a trial program's allocations were recorded", None)
    gap = next((gap for gap in trial.gaps() if gap.what == "heap"), None)
    detail = f"a trial with this Python was not recorded: {gap.reason if gap else 'no allocations'}"
    return Check("heap", False, True, detail, gap.remedy if gap else "install forktail again")


def _scan(trial: Recording) -> Check:
    if trial.held("lost")[0] >= _LOST_BYTES:
        return Check("leak-scan", True, False, "a threaded trial program's leak was found", None)
    gap = next((gap for gap in trial.gaps() if gap.what == "leak-scan"), None)
    remedy = "allow ptrace and /proc; in Docker, add --cap-add=SYS_PTRACE"
    if _setting("kernel.yama.ptrace_scope") == "2":
        remedy = "sudo sysctl kernel.yama.ptrace_scope=1"
    detail = "programs that exit with threads running get no verdicts, only unfreed blocks"
    return Check("leak-scan", False, False, f"{detail}: {gap.reason}" if gap else detail, remedy)


def _perf(trial: Recording) -> Check:
    if all(gap.code != "no-perf" for gap in trial.gaps()):
        return Check("process-tree", True, False, "the kernel reports every fork and exec", None)
    remedy = "allow perf_event_open; in Docker, add --cap-add=PERFMON"
    if os.environ.get("FORKTAIL_NO_PERF"):
        remedy = "unset FORKTAIL_NO_PERF"
    elif int(_setting("kernel.perf_event_paranoid") or 0) > 2:
        remedy = "sudo sysctl kernel.perf_event_paranoid=2"
    detail = "perf events are denied, so the children of static programs may be missed"
    return Check("process-tree", False, False, detail, remedy)


def _lines() -> Check:
    if importlib.util.find_spec("symbolic"):
        return Check("source-lines", True, False, "debug information can be read", None)
    detail = "stacks will have function names, but no files or lines"
    return Check("source-lines", False, False, detail, f"{sys.executable} -m pip install symbolic")


def diagnose() -> list[Check]:
    try:
        with tempfile.TemporaryDirectory() as folder:
            trial = _record_trial(folder)
    except (ForktailError, OSError) as error:
        return [Check("heap", False, True, str(error), None), _lines()]
    return [_heap(trial), _scan(trial), _perf(trial), _lines()]
