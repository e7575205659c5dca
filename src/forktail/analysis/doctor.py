"""What works on this machine, found by making a small recording and reading it."""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass

from forktail.capture.plan import Plan
from forktail.capture.session import Session
from forktail.capture.targets import kernel_setting, process_status
from forktail.errors import ForktailError
from forktail.recording import Recording

_CAP_IPC_LOCK, _CAP_SYS_PTRACE, _CAP_SYS_ADMIN, _CAP_PERFMON = 14, 19, 21, 38
# Above this, the kernels of Debian and Ubuntu may ask for CAP_SYS_ADMIN.
_MOST_PARANOIA_FOR_PERFMON = 2
_LOST_BYTES = 54321
_TRIAL = f"""
import _thread, ctypes, os, time
_thread.start_new_thread(time.sleep, (60,))
for _ in range(8):
    ctypes.CDLL(None).malloc({_LOST_BYTES})
end = time.process_time() + 0.1
while time.process_time() < end:
    sum(range(1000))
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
    if kernel_setting("kernel.yama.ptrace_scope") == 2:
        remedy = "sudo sysctl kernel.yama.ptrace_scope=1"
    detail = "programs that exit with threads running get no verdicts, only unfreed blocks"
    return Check("leak-scan", False, False, f"{detail}: {gap.reason}" if gap else detail, remedy)


def _check(name: str, ok: object, good: str, cost: str, remedy: str) -> Check:
    return Check(name, bool(ok), False, good if ok else cost, None if ok else remedy)


def _to_allow_perf(paranoia: int) -> str:
    """The way to what an ordinary user has at that value of perf_event_paranoid."""
    if os.environ.get("FORKTAIL_NO_PERF"):
        return "unset FORKTAIL_NO_PERF"
    setting = kernel_setting("kernel.perf_event_paranoid") or 0
    if os.geteuid() and setting > paranoia:
        return f"run forktail with sudo, or sudo sysctl kernel.perf_event_paranoid={paranoia}"
    if setting > _MOST_PARANOIA_FOR_PERFMON and not _has_capability(_CAP_SYS_ADMIN):
        return (
            "in Docker, add --cap-add=SYS_ADMIN; or add --cap-add=PERFMON, and on the host run "
            f"sudo sysctl kernel.perf_event_paranoid={_MOST_PARANOIA_FOR_PERFMON}"
        )
    return "allow perf_event_open; in Docker, add --cap-add=PERFMON"


def _has_capability(*numbers: int) -> bool:
    effective = int(process_status(os.getpid())["CapEff"], 16)
    return any(effective >> number & 1 for number in numbers)


def _sampling(trial: Recording) -> list[Check]:
    sampler, gaps = trial.sampler, {gap.code for gap in trial.gaps()}
    by_perf = sampler and sampler.name != "ptrace"
    by_ptrace = "are taken by ptrace at 99 Hz, which misses short processes and costs more"
    cost = f"samples {by_ptrace}" if trial.hotspots() else "ptrace is too, so nothing is sampled"
    in_kernel = by_perf and sampler and sampler.sees_system_time
    is_open = (kernel_setting("kernel.perf_event_paranoid") or 0) <= 0
    return [
        _check(
            "process-tree",
            by_perf,
            "the kernel reports every fork and exec",
            "perf events are denied, so the children of static programs may be missed",
            _to_allow_perf(2),
        ),
        _check(
            "cpu",
            by_perf and trial.hotspots(),
            f"a trial program was sampled by {sampler and sampler.name}",
            f"perf events are denied; {cost}",
            _to_allow_perf(2),
        ),
        _check(
            "kernel",
            in_kernel and "no-kernel-names" not in gaps,
            "stacks go on into the kernel",
            "kernel frames have no names" if in_kernel else "system time has no kernel stacks",
            "run forktail with sudo" if in_kernel else _to_allow_perf(1),
        ),
        _check(
            "machine",
            by_perf and (is_open or _has_capability(_CAP_PERFMON, _CAP_SYS_ADMIN)),
            "--all and --cgroup may watch every CPU",
            "--all is refused, and --cgroup follows only the group's present processes",
            _to_allow_perf(0),
        ),
    ]


def _attaching() -> Check:
    scope = kernel_setting("kernel.yama.ptrace_scope") or 0
    return _check(
        "attach",
        scope == 0 or (scope < 3 and _has_capability(_CAP_SYS_PTRACE)),
        "the memory of running processes may be read",
        "ptrace is restricted: forktail stacks fails, and -p has no waits or very deep stacks",
        "run forktail with sudo, or sudo sysctl kernel.yama.ptrace_scope=0",
    )


def _buffers() -> Check:
    limit, wanted = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0], (os.cpu_count() or 1) << 20
    return _check(
        "buffers",
        limit < 0 or limit >= wanted or _has_capability(_CAP_IPC_LOCK),
        "there is locked memory for full-sized sample buffers",
        "sample buffers are small, so more stacks are inferred and samples may be lost",
        f"ulimit -l {4 * wanted >> 10}",
    )


def diagnose() -> list[Check]:
    try:
        with tempfile.TemporaryDirectory() as folder:
            trial = _record_trial(folder)
    except (ForktailError, OSError) as error:
        return [Check("heap", False, True, str(error), None)]
    return [_heap(trial), _scan(trial), *_sampling(trial), _attaching(), _buffers()]
