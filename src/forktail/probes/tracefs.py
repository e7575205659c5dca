"""The kernel's list of tracepoints, and its registry of uprobes."""

from __future__ import annotations

import contextlib
import os
import re

from forktail.errors import LaunchError

_MOUNTS = ("/sys/kernel/tracing", "/sys/kernel/debug/tracing")
_FSOPEN, _FSCONFIG, _FSMOUNT = 430, 431, 432
_CREATE, _CLOEXEC = 6, 1


def _mount_apart() -> int:
    """A mount that is attached nowhere, and goes when its descriptor is closed."""
    import ctypes

    call = ctypes.CDLL(None, use_errno=True).syscall
    context = call(_FSOPEN, b"tracefs", _CLOEXEC)
    made = context >= 0 and call(_FSCONFIG, context, _CREATE, None, None, 0) == 0
    mount: int = call(_FSMOUNT, context, _CLOEXEC, 0) if made else -1
    error = ctypes.get_errno()
    if context >= 0:
        os.close(context)
    if mount < 0:
        remedy = "run forktail with sudo" if os.geteuid() else f"mount tracefs on {_MOUNTS[0]}"
        raise LaunchError(f"kernel and USDT probes need tracefs: {os.strerror(error)}; {remedy}")
    return mount


class Tracefs:
    def __init__(self) -> None:
        mounted = [path for path in _MOUNTS if os.access(f"{path}/events", os.R_OK)]
        self._fd = os.open(mounted[0], os.O_PATH) if mounted else _mount_apart()
        self._group = f"forktail_{os.getpid()}_{os.urandom(4).hex()}"
        self._uprobes = 0

    def read(self, name: str) -> str:
        try:
            with open(os.open(name, os.O_RDONLY, dir_fd=self._fd), errors="replace") as file:
                return file.read()
        except OSError as error:
            raise LaunchError(f"cannot read {name} in tracefs: {error.strerror}") from None

    def _command(self, line: str) -> None:
        # Opening it to truncate would remove everybody's uprobes.
        fd = os.open("uprobe_events", os.O_WRONLY | os.O_APPEND, dir_fd=self._fd)
        try:
            os.write(fd, line.encode())
        finally:
            os.close(fd)

    def add_uprobe(self, path: str, place: str, fetches: list[str]) -> str:
        """Returns its folder below events. It has no effect until a perf event names a process."""
        name = f"{self._group}/p{self._uprobes}"
        self._uprobes += 1
        with open(path, "rb") as file:  # the registry cannot take a path with a space
            self._command(f"p:{name} /proc/self/fd/{file.fileno()}:{place} {' '.join(fetches)}\n")
        return name

    def close(self) -> None:
        """Also removes what an earlier forktail left when it was killed."""
        with contextlib.suppress(LaunchError):
            registry = self.read("uprobe_events") if self._uprobes else ""
            for group, pid, name in re.findall(r"^p:(forktail_(\d+)_\w+)/(\w+)", registry, re.M):
                if group == self._group or not os.path.exists(f"/proc/{pid}"):
                    with contextlib.suppress(OSError):  # one that is in use stays
                        self._command(f"-:{group}/{name}\n")
        os.close(self._fd)
