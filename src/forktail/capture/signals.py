"""Which signals `record` takes on behalf of the command, here or over ssh."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable

from forktail.capture.terminal import in_foreground

# All but those that are about this process itself.
FORWARDED = signal.valid_signals() - {
    *(signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD, signal.SIGPIPE),
    *(signal.SIGXFSZ, signal.SIGXCPU),
    *(signal.SIGTTIN, signal.SIGTTOU, signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL),
}
ENDING = frozenset({signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM})
# ssh would die of these. It needs those of the terminal itself, and the real-time ones have no name
# that every device's kill knows.
OVER_SSH = ENDING | {signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM}
CHECK_SECONDS = 0.1
"""The longest wait. Python acts on a signal that came just before a wait only after that wait."""


def to_catch(numbers: Iterable[int], *, is_attach: bool) -> set[int]:
    """One that is ignored stays so. But a shell ignores Ctrl-C for a job that it starts with &, and
    an attach must still be able to end."""
    always = ENDING - {signal.SIGHUP} if is_attach else frozenset()
    return {each for each in numbers if each in always or signal.getsignal(each) != signal.SIG_IGN}


def die_of_interrupt(status: int) -> None:
    """A shell breaks off a loop or a script at Ctrl-C only if its child dies of the signal."""
    if status == 128 + signal.SIGINT and os.getsid(0) != os.getpid() and in_foreground():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
