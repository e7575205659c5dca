"""One run of the collector, followed through the lines that it reports."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import select
import signal
import subprocess
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from forktail.capture import targets
from forktail.capture.output import create_folder
from forktail.capture.plan import Plan
from forktail.capture.signals import CHECK_SECONDS
from forktail.errors import LaunchError

_NOT_EXECUTABLE, _NOT_FOUND = 126, 127
_IGNORED_BY_PYTHON = frozenset({signal.SIGPIPE, signal.SIGXFSZ})
_SHELLS = frozenset({"sh", "dash", "bash", "busybox", "zsh", "ksh93", "mksh"})


class Probes(Protocol):
    """What has been set up in the kernel for a recording, and must be taken down after it."""

    arguments: list[str]

    def close(self) -> None: ...


class Session:
    """Makes the recording's folder; `start` or `become_collector` then runs the command."""

    def __init__(self, plan: Plan, prepare: Callable[[Plan], Probes] | None = None) -> None:
        self._command = list(plan.command)
        self._arguments = plan.collector_arguments()
        self.folder = create_folder(plan.folder_pattern, plan.name, is_shared=plan.shares_folder)
        self._shares_folder = plan.shares_folder
        try:
            self._probes = prepare(plan) if prepare else None
        except LaunchError:
            self._remove_folder()
            raise
        self._arguments += self._probes.arguments if self._probes else []
        self.command_pid: int | None = None
        """0 for an attach."""
        self.collector_pid: int | None = None
        self.status: int | None = None
        self.finished = False
        self.unwritten: str | None = None
        """Why part of the recording could not be written."""
        self.on_relay: Callable[[str, str], None] = lambda _word, _sentence: None
        self.refusals: list[str] = []
        """A sentence for each process of an attach that the agent could not enter."""
        self._socket: str | None = None
        self._starting: int | None = None
        self._collector: subprocess.Popen[bytes] | None = None
        read_end, self._write_end = map(_above_standard_streams, os.pipe())
        self._reports = os.fdopen(read_end, "rb", buffering=0)  # a poll cannot see into a buffer

    def _argv(self, *extra: str) -> list[str]:
        where = [f"--output={os.path.abspath(self.folder)}", f"--report-fd={self._write_end}"]
        return [*self._arguments, *where, *extra, "--", *self._command]

    def start(self, *, stand_in: bool = False, through: Sequence[str] = (), **popen: Any) -> None:
        """Returns once the command is running.

        With `stand_in`, this process is the command's face to a shell: it hands down all of its
        descriptors, and is stopped and continued whenever the command is. Otherwise, the command
        `through` may start the collector.
        """
        try:
            if stand_in:
                os.set_inheritable(self._write_end, True)
                argv = self._argv(f"--stand-in={os.getpid()}")
                restore = functools.partial(_restore_signals, _found_ignored())
                # With a preexec_fn it forks; posix_spawn would leave libc's own signals ignored.
                self._collector = subprocess.Popen(
                    argv, close_fds=False, preexec_fn=restore, restore_signals=False, **popen
                )
            else:
                self._collector = subprocess.Popen(
                    [*through, *self._argv()], pass_fds=[self._write_end], **popen
                )
        except OSError as error:
            raise self._abandon(f"cannot start the collector: {error}") from None
        finally:
            os.close(self._write_end)
        self._await_start()

    def become_collector(self, environment: dict[bytes, bytes]) -> None:
        """Replaces this process with the command. A fork of it calls `listen`."""
        os.set_inheritable(self._write_end, True)
        argv = self._argv("--background")
        _restore_signals(_found_ignored())
        os.execve(argv[0], argv, environment)

    def listen(self) -> None:
        os.close(self._write_end)
        self._await_start()

    def _await_start(self) -> None:
        while self.command_pid is None:
            if self._read():
                continue
            if self._starting is None:
                raise self._abandon("the collector ended before the command could start")
            self.command_pid = self._starting

    def wait_for_recording(self, on_waiting: Callable[[], None] | None = None) -> None:
        """Returns when the recording is whole, or the collector has died."""
        while not self.finished and (word := self._read()):
            if word == "waiting" and on_waiting:
                on_waiting()

    def wait_for_command(self) -> int | None:
        """Its status as a shell gives it, or None if the collector died without knowing it."""
        while not self._reports.closed and self._read():
            pass
        self._close()
        return self.status

    def _await_report(self) -> None:
        """Python would not act on a signal that came just before a read until after that read."""
        poller = select.poll()
        poller.register(self._reports, select.POLLIN)
        while not poller.poll(CHECK_SECONDS * 1000):
            pass

    def _read(self) -> str:
        self._await_report()
        line = self._reports.readline().decode(errors="replace")
        word, _, rest = line.rstrip("\n").partition(" ")
        if word == "starting":
            self._starting = int(rest)
        elif word == "started":
            self.command_pid, self.collector_pid = map(int, rest.split())
        elif word == "exited":
            self.status = int(rest)
        elif word == "refused":
            self.refusals.append(targets.refusal(*rest.split(" ", 2)))
        elif word == "socket":
            self._socket = rest
        elif word == "unwritten":
            self.unwritten = rest
        elif word in ("relay", "sent"):
            self.on_relay(word, rest)
        elif word == "finished":
            self.finished = True
        elif word == "error":
            status, _, cause = rest.partition(" ")
            if self.command_pid is None:
                raise self._abandon(self._explain(int(status), cause), int(status))
            self.unwritten = cause
        elif not word:
            self.collector_pid = None
        return word

    def _explain(self, status: int, cause: str) -> str:
        if cause.startswith("machine: "):
            return "--all needs perf events for every CPU; use sudo, or see forktail doctor"
        if cause.startswith("token: "):
            return cause.removeprefix("token: ")
        if cause.startswith("--filter "):
            return cause
        if cause.startswith("refused: "):
            return self.refusals[0] if self.refusals else "the agent could enter no process"
        if cause.startswith("attach: "):
            return "there is no process left to attach to"
        program = self._command[0] if self._command else ""
        if status == _NOT_FOUND and os.path.isfile(program):
            if "/" not in program:
                return f"{program}: command not found; for the file here, write ./{program}"
            return f"{program}: its interpreter or loader was not found"
        if status == _NOT_FOUND:
            return f"{program}: command not found"
        if status == _NOT_EXECUTABLE:
            return f"{program}: cannot be run: {cause.removeprefix('exec: ')}"
        return f"{self.folder}: {cause}"

    def _close(self) -> None:
        self._reports.close()
        if self._collector:
            self._collector.wait()
        if self._probes:
            self._probes.close()
            self._probes = None
        if self._socket:
            with contextlib.suppress(OSError):
                os.unlink(self._socket)

    def _remove_folder(self) -> None:
        import shutil

        if self._shares_folder:
            with contextlib.suppress(OSError):
                os.rmdir(self.folder)  # if it is empty
        else:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _abandon(self, message: str, status: int = 125) -> LaunchError:
        self._close()
        self._remove_folder()
        return LaunchError(message, status)


def _found_ignored() -> set[int]:
    """Python ignores two signals, and keeps no record of how it found them. But a shell hands down
    what it ignores, and systemd starts a service with SIGPIPE ignored unless told otherwise."""
    if os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid()):
        return {signal.SIGPIPE}
    with contextlib.suppress(OSError, LaunchError):
        if os.path.basename(os.readlink(f"/proc/{os.getppid()}/exe")) in _SHELLS:
            mask = int(targets.process_status(os.getppid())["SigIgn"], 16)
            return {number for number in _IGNORED_BY_PYTHON if mask >> (number - 1) & 1}
    return set()


def _restore_signals(ignored: set[int]) -> None:
    for number in _IGNORED_BY_PYTHON - ignored:
        signal.signal(number, signal.SIG_DFL)


def _above_standard_streams(fd: int) -> int:
    """If one of them is closed, it must stay so for the command."""
    moved = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 3)
    os.close(fd)
    return moved
