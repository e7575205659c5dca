"""One recording over ssh.

The command has a session of its own, so ssh itself carries its streams, terminal and status. A
second session joins the collector's two pipes to a receiver here. Signals go by the shell.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from forktail.capture.destination import UNSENT_FILE
from forktail.capture.output import create_folder
from forktail.capture.plan import Plan
from forktail.errors import InputError, LaunchError
from forktail.recording import Recording
from forktail.relay import Outcome, Receiver
from forktail.remote import device
from forktail.remote.arguments import device_arguments
from forktail.remote.binaries import open_with_names
from forktail.remote.connection import FORWARDED, Connection, Dropped

SSH_FAILED = 255
_POLL_SECONDS = 0.1
_LAST_BYTES_SECONDS = 5
_RECEIVER_TIMEOUT = 60
_READY = "forktail: the recording follows"
_CHANNEL = f"""\
exec 3<&0 2>/dev/null
cat <&3 >{{run}}/in &
echo '{_READY}'
exec cat {{run}}/out"""


class Result(NamedTuple):
    has_begun: bool
    """If not, there is no folder, and the device has said why on stderr."""
    problem: str | None
    """Why the recording is not whole."""


class RemoteSession:
    """As a context manager: `record`, then `open` and `wait_for_command` in either order.

    `tell` gets a line for the user before anything slow.
    """

    def __init__(
        self,
        plan: Plan,
        host: str,
        *,
        ssh_command: str | None = None,
        flags: Sequence[str] = (),
        forwards_signals: bool = False,
        tell: Callable[[str], None] = lambda _line: None,
    ) -> None:
        self._plan, self._tell = plan, tell
        self._forwarded = FORWARDED if forwards_signals else ()
        self._arguments = [*device_arguments(plan), f"--relay-timeout={_RECEIVER_TIMEOUT}", *flags]
        self._program: subprocess.Popen[bytes] | None = None
        self._ssh_command = ssh_command
        self._folder_there = ""
        self.signals: list[int] = []
        """Those that have been passed on."""
        self.folder = create_folder(plan.output, plan.command[0] if plan.command else host)
        try:
            self._connection = Connection(host, ssh_command)
        except BaseException:
            os.rmdir(self.folder)
            raise

    def __enter__(self) -> RemoteSession:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._connection.close(at_once=failure is KeyboardInterrupt)
        if not os.path.isdir(os.path.join(self.folder, "trace")):
            shutil.rmtree(self.folder, ignore_errors=True)

    def _prepare(self) -> tuple[str, str]:
        """The scripts of the two sessions."""
        connection = self._connection
        connection.log_in()
        run = device.make_run_folder(connection)
        target = device.choose_target(connection, self._plan)
        collector = device.install(connection, run, device.local_kit(target, self._tell), target)
        self._folder_there = f"{run}/recording"
        where = ["--to-fds=3,4", f"--output={self._folder_there}"]
        command = shlex.join([collector, *self._arguments, *where, "--", *self._plan.command])
        script = f"echo $$ >{run}/pid\nexec {command} 3<{run}/in 4>{run}/out"
        return (
            device.write_script(connection, f"{run}/channel", _CHANNEL.format(run=run)),
            device.write_script(connection, f"{run}/command", script),
        )

    def record(
        self,
        *,
        terminal: bool = False,
        on_start: Callable[[], None] = lambda: None,
        **streams: Any,
    ) -> Result:
        """Returns when the recording has ended. `streams` are the command's, as for subprocess."""
        channel_script, command_script = self._prepare()
        pipe = subprocess.PIPE
        channel = self._connection.start(channel_script, stdin=pipe, stdout=pipe, bufsize=0)
        assert channel.stdin and channel.stdout
        if not any(line.endswith(f"{_READY}\n".encode()) for line in channel.stdout):
            raise Dropped(f"{self._connection.host} allows no second session; raise MaxSessions")
        self._connection.streams.restore_blocking()
        if not self._plan.command:
            streams |= {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        if not self._plan.snapshot:  # which is simply taken again
            self._connection.tell("keep=1")
        with self._forwarding_signals():
            self._program = self._connection.start(command_script, terminal=terminal, **streams)
            receiving = self._receive(channel.stdout.fileno(), channel.stdin.fileno(), on_start)
            outcome = asyncio.run(receiving)
        if not outcome.problem:
            self._connection.tell("keep=")
        return Result(os.path.isdir(os.path.join(self.folder, "trace")), outcome.problem)

    def remedy(self) -> str:
        """For a recording that is not whole."""
        client = ["--ssh-command", self._ssh_command] if self._ssh_command else []
        words = ["forktail", "resume", self._folder_there, "--ssh", self._connection.host, *client]
        command = shlex.join([*words, "--into", os.path.abspath(self.folder)])
        return f"to fetch the rest from the device, run: {command}"

    def has_kept_frames(self) -> bool:
        """Whether the device says so. If it cannot be asked, it may have."""
        try:
            return self._connection.ask(f"[ -f {self._folder_there}/{UNSENT_FILE} ]") is not None
        except Dropped:
            return True

    async def _receive(self, read_fd: int, write_fd: int, on_start: Callable[[], None]) -> Outcome:
        receiver = Receiver(self.folder, single=True)
        task = asyncio.create_task(receiver.receive(read_fd, write_fd, self._connection.host))
        has_started, since_the_end = False, 0.0
        while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
            if not has_started and (has_started := bool(os.listdir(self.folder))):
                on_start()
            # A collector that never ran has not opened its pipes, and so will not close them.
            since_the_end += _POLL_SECONDS * self.command_has_ended()
            if since_the_end > _LAST_BYTES_SECONDS:
                receiver.interrupt()
        await receiver.close()
        return task.result()

    def _forward(self, number: int, _frame: object) -> None:
        self.signals.append(number)
        if not self._plan.command:  # the processes are not ours, and this ends the recording
            self._connection.tell("send TERM")
        else:  # a terminal sends these two to the whole job
            group = "-" * (number in (signal.SIGINT, signal.SIGQUIT))
            self._connection.tell(f"send {signal.Signals(number).name[3:]} {group}")

    @contextlib.contextmanager
    def _forwarding_signals(self) -> Iterator[None]:
        before = {}
        for number in self._forwarded:
            ends_an_attach = not self._plan.command and number in (signal.SIGINT, signal.SIGTERM)
            if ends_an_attach or signal.getsignal(number) != signal.SIG_IGN:
                before[number] = signal.signal(number, self._forward)
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def command_has_ended(self, patience: float = 0) -> bool:
        assert self._program
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._program.wait(patience)
        self._connection.streams.restore_blocking()
        return self._program.returncode is not None

    def wait_for_command(self) -> int | None:
        """Its status as a shell gives it, or None if that was lost with the connection.

        ssh also waits for descendants that hold the command's output. A signal ends that wait.
        """
        assert self._program
        with self._forwarding_signals(), contextlib.suppress(Dropped):
            while not self.command_has_ended(_POLL_SECONDS):
                if self.signals and self._connection.ask("is_running") is None:
                    if not self.command_has_ended(1):
                        self._program.kill()
                        self._program.wait()
                    break
        status = self._program.wait()
        is_lost = status < 0 or (status == SSH_FAILED and not self._connection.is_up)
        return None if is_lost else status

    def open(self, debug_dirs: Sequence[str] = (), sysroot: str | None = None) -> Recording:
        """With names from the device's own files, for those that are not found here."""
        return open_with_names(self._connection, self.folder, debug_dirs, sysroot, self._tell)

    def run(
        self, debug_dirs: Sequence[str] = (), sysroot: str | None = None, **streams: Any
    ) -> Recording:
        """All of it, for a caller that has nothing to do in between."""
        result = self.record(**streams)
        status = self.wait_for_command()
        if not result.has_begun:
            host = self._connection.host
            raise LaunchError(f"nothing was recorded on {host}; stderr says why", status or 125)
        if result.problem and self.has_kept_frames():
            warnings.warn(f"{result.problem}; {self.remedy()}", stacklevel=3)
        recording = self.open(debug_dirs, sysroot)
        if status is not None and self._plan.command:
            recording.status = status
        return recording


def remote_snapshot(
    host: str,
    pids: Sequence[int],
    debug_dirs: Sequence[str],
    sysroot: str | None,
    **options: Any,
) -> Recording:
    """One look at every thread of a tree there. Its folder is gone by the time it is returned."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as said:
        output = os.path.join(folder.replace("%", "%%"), "snapshot")
        plan = Plan(pids=pids, snapshot=True, output=output)
        try:
            with RemoteSession(plan, host, **options) as session:
                return session.run(debug_dirs, sysroot, stderr=said)
        except LaunchError as error:
            said.seek(0)
            last_words = said.read().decode(errors="replace").partition("forktail: ")[2].strip()
            raise InputError(f"{host}: {last_words}" if last_words else str(error)) from None
