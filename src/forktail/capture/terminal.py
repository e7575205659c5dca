"""The controlling terminal, which a shell gives to forktail's process group."""

from __future__ import annotations

import contextlib
import os


def _open() -> int:
    return os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK)


def in_foreground() -> bool:
    with contextlib.suppress(OSError), open(_open(), "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def hand_terminal_to(command: int) -> None:
    """After `fg`, for a command that has made a group of its own, as a shell does.

    Without forktail it would have led the job's group all along, and so have the terminal now.
    """
    with contextlib.suppress(OSError), open(_open(), "rb") as terminal:
        if os.getpgid(command) == command and os.tcgetpgrp(terminal.fileno()) == os.getpid():
            os.tcsetpgrp(terminal.fileno(), command)
