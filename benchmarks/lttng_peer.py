"""Private LTTng daemons, for user space only."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness import Command

NOBODY = 65534
LOOPBACK = "127.0.0.1"
# Enough that it need not discard, which would be cheaper.
LARGE_BUFFERS = ("--subbuf-size=4M", "--num-subbuf=8")
BLOCKING = "--blocking-timeout=inf"


class Relayd(NamedTuple):
    pid: int
    urls: list[str]
    """As options of `lttng create`."""


class Lttng:
    def __init__(self, home: Path) -> None:
        if any(Path("/var/run/lttng").glob("lttng-ust-sock-*")):
            sys.exit("programs would register with the machine's lttng-sessiond; stop it first")
        self.home = home
        variables = {"LTTNG_HOME": str(home), "LTTNG_UST_ALLOW_BLOCKING": "1"}
        self.way: dict[str, Any] = {"env": os.environ | variables, "cwd": home}
        home.mkdir(exist_ok=True)
        if os.geteuid() == 0:  # root's daemon would be the whole machine's
            home.parent.chmod(0o755)
            os.chown(home, NOBODY, NOBODY)
            self.way |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}

    def run(self, command: Command) -> str:
        done = subprocess.run(command, check=True, capture_output=True, text=True, **self.way)
        return str(done.stdout)

    def tell(self, *arguments: str) -> None:
        self.run(["lttng", "--no-sessiond", *arguments])

    def _answers(self) -> bool:
        try:
            self.tell("list")
        except subprocess.CalledProcessError:
            return False
        return True

    @contextlib.contextmanager
    def _running(self, command: Command, is_ready: Callable[[], bool]) -> Iterator[int]:
        daemon = subprocess.Popen(command, **self.way)
        try:
            deadline = time.monotonic() + 20
            while not is_ready():
                if daemon.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.1)
            yield daemon.pid
        finally:
            daemon.terminate()
            daemon.wait()

    def daemon(self) -> contextlib.AbstractContextManager[int]:
        """Its one TCP port, for Java's and Python's agents, is always on the loopback."""
        return self._running(["lttng-sessiond", "--no-kernel", "--quiet"], self._answers)

    @contextlib.contextmanager
    def relay(self, output: Path) -> Iterator[Relayd]:
        """Left to itself, it would listen on every address."""
        with contextlib.ExitStack() as held:
            free = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(3)]
            ports = [each.getsockname()[1] for each in free]
        control, data, live = (f"tcp://{LOOPBACK}:{port}" for port in ports)

        def listens() -> bool:
            table = Path("/proc/net/tcp").read_text()
            return all(f":{port:04X} 00000000:0000 0A" in table for port in ports)

        command: Command = ["lttng-relayd", "-C", control, "-D", data, "-L", live, "-o", output]
        with self._running(command, listens) as pid:
            yield Relayd(pid, [f"--ctrl-url={control}", f"--data-url={data}"])

    @contextlib.contextmanager
    def session(
        self, output: Path | Sequence[str], glob: str, channel: Sequence[str] = LARGE_BUFFERS
    ) -> Iterator[None]:
        """`output` is a folder, or else the options of `lttng create`."""
        self.tell(
            "create", "bench", *([f"--output={output}"] if isinstance(output, Path) else output)
        )
        try:
            self.tell("enable-channel", "-u", *channel, "channel")
            self.tell("enable-event", "-u", "--channel=channel", glob)
            self.tell("start")
            yield
        finally:
            self.tell("destroy")
