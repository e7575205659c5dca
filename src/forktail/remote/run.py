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
from collections.abc import Iterator

from forktail.capture import signals
from forktail.capture.chunk_folders import latest_run
from forktail.capture.destination import UNSENT_FILE
from forktail.capture.output import create_folder
from forktail.capture.plan import Plan
from forktail.capture.run import Caller, Declined, Run
from forktail.capture.terminal import in_foreground
from forktail.errors import InputError, LaunchError
from forktail.model.lookup import Lookup
from forktail.recording import Recording
from forktail.relay import Outcome, Receiver
from forktail.remote import device
from forktail.remote.binaries import fetch_lacking
from forktail.remote.connection import Connection, Dropped

_SSH_FAILED = 255
_CANNOT_RECORD = 125
_POLL_SECONDS = 0.1
_ENDING_SECONDS = 1
_LAST_BYTES_SECONDS = 5
_RECEIVER_TIMEOUT = 60
_READY = "forktail: the recording follows"
_CHANNEL = f"""\
exec 3<&0 2>/dev/null
cat <&3 >{{run}}/in &
echo '{_READY}'
exec cat {{run}}/out"""


class RemoteRun(Run):
    def __init__(self, plan: Plan, caller: Caller) -> None:
        assert plan.ssh is not None
        self._plan, self._caller = plan, caller
        self._arguments = [f"--relay-timeout={_RECEIVER_TIMEOUT}", *plan.device_arguments()]
        if caller.popen.get("cwd") is not None or caller.popen.get("env") is not None:
            raise InputError("cwd and env do not reach a device; start the command by sh -c or env")
        self._program: subprocess.Popen[bytes] | None = None
        self._folder_there = ""
        self._passed_on: list[int] = []
        self._recorded_status: int | None = None
        self.folder = create_folder(plan.folder_pattern, plan.name)
        try:
            self._connection = Connection(plan.ssh, plan.ssh_command)
        except BaseException:
            os.rmdir(self.folder)
            raise

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._connection.close(at_once=failure is KeyboardInterrupt)
        if not self._has_begun():
            shutil.rmtree(self.folder, ignore_errors=True)

    def _has_begun(self) -> bool:
        return os.path.isdir(os.path.join(self.folder, "trace")) or bool(latest_run(self.folder))

    def _tell(self, line: str) -> None:
        if not self._plan.quiet:
            self._caller.tell(line)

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

    def record(self) -> None:
        # A terminal has one output, so with either of ours redirected the command gets pipes.
        may_have_ours = self._caller.stands_in and bool(self._plan.command)
        has_terminal = may_have_ours and all(map(os.isatty, range(3))) and in_foreground()
        outcome = self._run_collector(has_terminal)
        # A command that outlives its recording is not waited for, unless it has the terminal.
        if has_terminal:
            self._wait_for_ssh()
        self._has_ended(_ENDING_SECONDS)
        if not self._has_begun():
            raise self._why_nothing_came()
        if outcome.problem:
            self.problem = f"{outcome.problem}; {self.folder} has what came until then"

    def _run_collector(self, terminal: bool) -> Outcome:
        channel_script, command_script = self._prepare()
        pipe = subprocess.PIPE
        channel = self._connection.start(channel_script, stdin=pipe, stdout=pipe, bufsize=0)
        assert channel.stdin and channel.stdout
        if not any(line.endswith(f"{_READY}\n".encode()) for line in channel.stdout):
            raise Dropped(f"{self._connection.host} allows no second session; raise MaxSessions")
        self._connection.streams.restore_blocking()
        streams = dict(self._caller.popen)
        if not self._plan.command:
            streams |= {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        if not self._plan.snapshot:  # which is simply taken again
            self._connection.tell("keep=1")
        with self._forwarding_signals():
            self._program = self._connection.start(command_script, terminal=terminal, **streams)
            outcome = asyncio.run(self._receive(channel.stdout.fileno(), channel.stdin.fileno()))
        if not outcome.problem:
            self._connection.tell("keep=")
        return outcome

    def _why_nothing_came(self) -> LaunchError:
        host, status = self._connection.host, self._wait_for_ssh()
        if status is None:
            return LaunchError(f"the connection to {host} was lost before anything was recorded")
        status = status or _CANNOT_RECORD
        if remedy := self._how_to_fetch():
            return LaunchError(f"nothing has come from {host}; {remedy}", status)
        return Declined(f"nothing was recorded on {host}; stderr says why", status)

    def remedy(self) -> str | None:
        if not self.problem:
            return None
        self._wait_for_ssh()  # until then the device goes on recording
        return self._how_to_fetch()

    def _how_to_fetch(self) -> str | None:
        """None if the device says that it has kept nothing. If it cannot be asked, it may have."""
        with contextlib.suppress(Dropped):
            if self._connection.ask(f"[ -f {self._folder_there}/{UNSENT_FILE} ]") is None:
                return None
        client = ["--ssh-command", self._plan.ssh_command] if self._plan.ssh_command else []
        words = ["forktail", "resume", self._folder_there, "--ssh", self._connection.host, *client]
        command = shlex.join([*words, "--into", os.path.abspath(self.folder)])
        return f"to fetch the rest from the device, run: {command}"

    async def _receive(self, read_fd: int, write_fd: int) -> Outcome:
        receiver = Receiver(self.folder, single=True)
        task = asyncio.create_task(receiver.receive(read_fd, write_fd, self._connection.host))
        has_started, since_the_end = False, 0.0
        while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
            if not has_started and (has_started := bool(os.listdir(self.folder))):
                self._caller.on_start(self.folder)
            # A collector that never ran has not opened its pipes, and so will not close them.
            since_the_end += _POLL_SECONDS * self._has_ended()
            if since_the_end > _LAST_BYTES_SECONDS:
                receiver.interrupt()
        await receiver.close()
        return task.result()

    def _forward(self, number: int, _frame: object) -> None:
        self._passed_on.append(number)
        if not self._plan.command:  # the processes are not ours, and this ends the recording
            self._connection.tell("send TERM")
        else:  # a terminal sends these two to the whole job
            group = "-" * (number in (signal.SIGINT, signal.SIGQUIT))
            self._connection.tell(f"send {signal.Signals(number).name[3:]} {group}")

    @contextlib.contextmanager
    def _forwarding_signals(self) -> Iterator[None]:
        numbers = signals.OVER_SSH if self._caller.stands_in else ()
        caught = signals.to_catch(numbers, is_attach=not self._plan.command)
        before = {number: signal.signal(number, self._forward) for number in caught}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _has_ended(self, patience: float = 0) -> bool:
        assert self._program
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._program.wait(patience)
        self._connection.streams.restore_blocking()
        return self._program.returncode is not None

    def command_runs_on(self) -> bool:
        return not self._has_ended()

    def was_interrupted(self) -> bool:
        return signal.SIGINT in self._passed_on

    def wait_for_command(self) -> int | None:
        status = self._wait_for_ssh()
        return status if self._plan.command else None

    def exit_status(self) -> int:
        if (status := self._wait_for_ssh()) is not None:
            return status
        if self.problem or self._recorded_status is None:
            return _SSH_FAILED
        return self._recorded_status

    def _wait_for_ssh(self) -> int | None:
        """The status of what it ran, or None if that was lost with the connection.

        ssh also waits for descendants that hold the command's output. A signal ends that wait.
        """
        assert self._program
        with self._forwarding_signals(), contextlib.suppress(Dropped):
            while not self._has_ended(_POLL_SECONDS):
                if self._passed_on and self._connection.ask("is_running") is None:
                    if not self._has_ended(1):
                        self._program.kill()
                        self._program.wait()
                    break
        status = self._program.wait()
        is_lost = status < 0 or (status == _SSH_FAILED and not self._connection.is_up)
        return None if is_lost else status

    def open(self, lookup: Lookup) -> Recording:
        """With names from the device's own files, for those that are not found here."""
        recording = Recording(self.folder, **lookup)
        if fetch_lacking(self._connection, recording, self._tell):
            recording = Recording(self.folder, **lookup)
        self._recorded_status = recording.status
        return recording
