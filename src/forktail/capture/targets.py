"""Checks what is to be attached to, so that a refusal comes early and in plain words."""

from __future__ import annotations

import contextlib
import os

from forktail.errors import LaunchError

_CGROUP_ROOTS = ("/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/perf_event")
_ATTACH_REMEDIES = {
    "static": "record it with --cpu, or link it dynamically",
    "ptrace-denied": "run forktail with sudo, or give it CAP_SYS_PTRACE",
    "seccomp": "record it with --cpu, or allow that in its filter",
}


def kernel_setting(name: str) -> int | None:
    try:
        with open(f"/proc/sys/{name.replace('.', '/')}") as file:
            return int(file.read())
    except (OSError, ValueError):
        return None


def process_status(pid: int) -> dict[str, str]:
    try:
        with open(f"/proc/{pid}/status", errors="replace") as file:
            lines = [line.partition(":") for line in file]
    except OSError:
        raise LaunchError(f"there is no process {pid}; pgrep finds one by its name") from None
    return {name: value.strip() for name, _, value in lines}


def checked_pid(pid: int) -> int:
    """The process that `pid` is, or is a thread of."""
    status = process_status(pid)
    who = f"process {pid} ({status['Name']})"
    if status["State"].startswith("Z") and status["Threads"] == "1":
        raise LaunchError(
            f"{who} is a zombie: it has ended, and its parent {status['PPid']} has not reaped it"
        )
    try:
        os.readlink(f"/proc/{pid}/exe")  # the same test as for perf events
    except PermissionError:
        owner = int(status["Uid"].split()[1])
        is_ours = owner == os.geteuid()
        cause = "has privileges or is not dumpable" if is_ours else f"belongs to user {owner}"
        remedy = "run forktail with sudo" if os.geteuid() else "give forktail CAP_SYS_PTRACE"
        raise LaunchError(f"{who} {cause}; {remedy}") from None
    except OSError:
        pass  # a kernel thread, or a main thread that has exited before the others
    return int(status["Tgid"])


def refusal(pid: str, code: str, detail: str = "") -> str:
    """Why the agent is not in a process, and what to do."""
    from forktail.model.gaps import explain

    gap = explain(None, "events", code, None, detail.strip())
    try:
        who = f"process {pid} ({process_status(int(pid))['Name']})"
    except LaunchError:
        who = f"process {pid}"
    remedy = _ATTACH_REMEDIES.get(code, gap.remedy)
    return f"the agent cannot enter {who}: {gap.reason}; {remedy}"


def cgroup_folder(path: str) -> str:
    """Takes a folder, or a group's name as /proc/PID/cgroup gives it."""
    for folder in (path, *(f"{root}/{path.lstrip('/')}" for root in _CGROUP_ROOTS)):
        if path and os.path.isfile(os.path.join(folder, "cgroup.procs")):
            return os.path.abspath(folder)
    raise LaunchError(f"{path} is not a cgroup; /proc/PID/cgroup names that of a process")


def cgroup_members(folder: str) -> list[int]:
    pids: list[int] = []
    for below, _, _ in os.walk(folder):
        with contextlib.suppress(OSError), open(os.path.join(below, "cgroup.procs")) as file:
            pids += map(int, file)
    return sorted(set(pids) - {0, os.getpid()})  # 0 is one outside our pid namespace
