"""What the `record` process does to be, for its shell or service manager, the command itself."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from types import FrameType

from forktail.capture import signals
from forktail.capture.session import Session
from forktail.capture.signals import CHECK_SECONDS
from forktail.capture.terminal import hand_terminal_to

_PR_SET_CHILD_SUBREAPER = 36


def original_environment() -> dict[bytes, bytes]:
    """As it was before Python, which adds LC_CTYPE under the C locale."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environb)
    return {name: value for name, equals, value in entries if name and equals}


class StandIn:
    """Sends each signal on to the collector, which knows whether the command already has it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._early: list[int] = []
        self.was_interrupted = False

    def start(self) -> None:
        import ctypes

        # Should the collector die, the command becomes our child, and we still learn its status.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
        caught = signals.to_catch(signals.FORWARDED, is_attach=False)
        for number in caught:
            signal.signal(number, self._forward)
        self._session.start(stand_in=True, env=original_environment())
        # The command has inherited that these are ignored, and may now install its own handlers.
        for number in signals.FORWARDED - caught:
            signal.signal(number, self._forward)
        # These go to the whole group. If they stop the command, the collector stops us.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        while self._early:
            self._forward(self._early.pop(0), None)

    def _forward(self, number: int, _frame: FrameType | None) -> None:
        session = self._session
        self.was_interrupted |= number == signal.SIGINT
        if number == signal.SIGCONT and session.command_pid and session.status is None:
            hand_terminal_to(session.command_pid)
        if session.command_pid is None:
            self._early.append(number)
        elif session.status is None or (session.collector_pid and not session.finished):
            with contextlib.suppress(ProcessLookupError):
                os.kill(session.collector_pid or session.command_pid, number)

    def wait_for_command(self) -> int:
        session = self._session
        if session.wait_for_command() is None and session.command_pid:
            with contextlib.suppress(ChildProcessError):
                # A wait without end would hold up a signal that came just before it.
                while not (ended := os.waitpid(session.command_pid, os.WNOHANG))[0]:
                    time.sleep(CHECK_SECONDS)
                code = os.waitstatus_to_exitcode(ended[1])
                session.status = code if code >= 0 else 128 - code
        return 125 if session.status is None else session.status


def attach_until_interrupted(session: Session) -> None:
    """The processes are not ours, so a signal ends the recording and goes no further."""
    early: list[int] = []

    def end_recording(number: int, _frame: FrameType | None) -> None:
        early.append(number)
        if session.collector_pid and not session.finished:
            with contextlib.suppress(ProcessLookupError):
                os.kill(session.collector_pid, signal.SIGTERM)

    for number in signals.to_catch(signals.ENDING, is_attach=True):
        signal.signal(number, end_recording)
    session.start(stand_in=True)
    if early:
        end_recording(early[0], None)


def _fork_unseen() -> int:
    """A child that sends no signal at its exit, and so is passed over by wait."""
    import ctypes

    clone = 120 if sys.maxsize < 1 << 32 else 56 if os.uname().machine == "x86_64" else 220
    ctypes.pythonapi.PyOS_BeforeFork()
    child: int = ctypes.PyDLL(None, use_errno=True).syscall(*map(ctypes.c_long, [clone] + [0] * 5))
    (ctypes.pythonapi.PyOS_AfterFork_Parent if child else ctypes.pythonapi.PyOS_AfterFork_Child)()
    if child < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return child


def _fork_detached() -> bool:
    """Returns True in a new process that the waits of this one will never see."""
    if os.getpid() == 1:  # which adopts every orphan
        return not _fork_unseen()
    if middle := os.fork():
        with contextlib.suppress(ChildProcessError):
            os.waitpid(middle, 0)
    elif os.fork():
        os._exit(0)
    return not middle


def move_to_background(session: Session, *, keep_stderr: bool) -> None:
    """This pid goes to the command. Returns only in a detached process, which is to finish up."""
    if not _fork_detached():
        session.become_collector(original_environment())
    os.setsid()
    for number in (signal.SIGHUP, signal.SIGTERM):  # a service manager sends them to everybody
        signal.signal(number, signal.SIG_IGN)
    session.listen()
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if int(name) > 2 and os.get_inheritable(int(name)):
                os.close(int(name))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1) if keep_stderr else (0, 1, 2):
        os.dup2(nowhere, fd)


def descendants(ancestor: int) -> list[tuple[int, str]]:
    """The pid and command line of each live descendant, less the collector's own helper."""
    found = []
    pending = [ancestor]
    while pending:
        pid = pending.pop(0)
        with contextlib.suppress(OSError):
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                words = os.fsdecode(file.read()).split("\0")
            if words[0].startswith("/") and " " not in words[0]:
                words[0] = os.path.basename(words[0])
            command = " ".join(words).strip()
            if command and pid != ancestor:
                found.append((pid, command))
            for task in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{task}/children") as children:
                    pending += map(int, children.read().split())
    return found
