"""One ssh connection, and so one login: a shell that takes orders, and sessions beside it."""

from __future__ import annotations

import contextlib
import io
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import termios
from collections.abc import Sequence
from typing import IO, Any

from forktail.capture.signals import OVER_SSH
from forktail.errors import LaunchError

COMMAND_VARIABLE = "FORKTAIL_SSH"
_LONGEST_SOCKET_FOLDER = 60
_ALIVE_SECONDS = 10
_CLOSING_SECONDS = 5


class Dropped(LaunchError):
    pass


def _ssh_command(given: str | None) -> list[str]:
    text = given or os.environ.get(COMMAND_VARIABLE, "").strip() or "ssh"
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise LaunchError(f"{text!r} is not a command: {str(error).lower()}") from None
    if not words or not shutil.which(words[0]):
        raise LaunchError(f"{text}: command not found; --ssh needs OpenSSH's client")
    return words


def _options(**values: object) -> list[str]:
    return [f"-o{name}={value}" for name, value in values.items()]


class _Streams:
    """ssh changes the modes of what it shares with us, and cannot always change them back."""

    def __init__(self) -> None:
        self._blocking = []
        for fd in range(3):
            with contextlib.suppress(OSError):
                self._blocking += [fd] * os.get_blocking(fd)
        self._modes = None
        with contextlib.suppress(OSError, termios.error), open("/dev/tty", "rb", 0) as terminal:
            self._modes = termios.tcgetattr(terminal)

    def restore_blocking(self) -> None:
        for fd in self._blocking:
            os.set_blocking(fd, True)

    def restore_terminal(self) -> None:
        with contextlib.suppress(OSError, termios.error), open("/dev/tty", "rb", 0) as terminal:
            if self._modes and os.tcgetpgrp(terminal.fileno()) == os.getpgrp():
                termios.tcsetattr(terminal, termios.TCSANOW, self._modes)


class Connection:
    """The shell ends when its input does, so also when this process is killed."""

    def __init__(self, host: str, ssh_command: str | None) -> None:
        if not host or host.startswith("-") or not host.isprintable() or " " in host:
            raise LaunchError(f"{host!r} is not a host; write it as user@device")
        self.host = host
        self._ssh = _ssh_command(ssh_command)
        self.streams = _Streams()
        parent = tempfile.gettempdir()
        is_usable = len(os.fsencode(parent)) < _LONGEST_SOCKET_FOLDER and "%" not in parent
        self._folder = tempfile.mkdtemp(prefix="forktail-", dir=parent if is_usable else "/tmp")
        self._processes: list[subprocess.Popen[bytes]] = []
        master = _options(ControlMaster="yes", ServerAliveInterval=_ALIVE_SECONDS)
        pipe = subprocess.PIPE
        self._shell = self._spawn(["-T", *master], "exec sh", stdin=pipe, stdout=pipe, bufsize=0)

    def log_in(self) -> None:
        try:
            self.ask(":")  # which also passes over what the account's start-up files print
        except Dropped:
            tried = shlex.join([*self._ssh, self.host, "sh"])
            raise LaunchError(
                f"cannot get a shell on {self.host}; see that {tried} works"
            ) from None
        self.streams.restore_blocking()

    def _spawn(self, flags: Sequence[str], command: str, **popen: Any) -> subprocess.Popen[bytes]:
        shared = ["-S", f"{self._folder}/ssh", *_options(ControlPersist="no", RemoteCommand="none")]
        process = subprocess.Popen(
            [*self._ssh, *flags, *shared, "--", self.host, command],
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, OVER_SSH),
            **popen,
        )
        self._processes.append(process)
        return process

    def start(
        self, script: str, *, terminal: bool = False, **popen: Any
    ) -> subprocess.Popen[bytes]:
        """`script` is a file on the device. Only its plain path goes through the account's own
        shell, whose quoting is not known."""
        flags = _options(ControlMaster="no", ClearAllForwardings="yes", EscapeChar="none")
        return self._spawn(
            ["-tt" if terminal else "-T", "-q", *flags], f"exec sh {script}", **popen
        )

    def start_reading(self, orders: str) -> IO[bytes]:
        """Their output as it comes. Unlike `start`, this needs no room on the device."""
        process = self.start("-s", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdin and process.stdout
        with process.stdin:
            process.stdin.write(os.fsencode(f"{orders}\n"))
        return process.stdout

    @property
    def is_up(self) -> bool:
        try:
            return self.ask(":") is not None
        except Dropped:
            return False

    def tell(self, orders: str) -> None:
        """Does not wait, and so may be called from a signal handler."""
        assert self._shell.stdin
        data = os.fsencode(f"{orders}\n")
        with contextlib.suppress(BrokenPipeError, ValueError):
            while data:
                data = data[os.write(self._shell.stdin.fileno(), data) :]

    def ask_into(self, file: IO[bytes], orders: str) -> bool:
        """Writes their output to the file, and returns whether they succeeded."""
        assert self._shell.stdout
        mark = os.urandom(16).hex()
        self.tell(f"{{ {orders}\n}} </dev/null 2>/dev/null && echo {mark}+ || echo {mark}-")
        ending, held = len(mark) + 2, b""
        while not (held.startswith(mark.encode()) and len(held) == ending):
            if not (data := self._shell.stdout.read(1 << 16)):
                raise Dropped(f"the connection to {self.host} was lost; try again")
            held += data
            file.write(held[:-ending])
            held = held[-ending:]
        return held.endswith(b"+\n")

    def ask(self, orders: str) -> bytes | None:
        """Their output, or None if they failed."""
        output = io.BytesIO()
        return output.getvalue() if self.ask_into(output, orders) else None

    def close(self, at_once: bool = False) -> None:
        for process in reversed(self._processes):
            for stream in filter(None, (process.stdin, process.stdout)):
                with contextlib.suppress(OSError):
                    stream.close()
            try:
                process.wait(_CLOSING_SECONDS if process is self._shell and not at_once else 0)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
                at_once |= process is self._shell
        if at_once:
            self.streams.restore_terminal()
        self.streams.restore_blocking()
        shutil.rmtree(self._folder, ignore_errors=True)
