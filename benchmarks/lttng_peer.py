"""A private LTTng session daemon, for user space only."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Command

NOBODY = 65534


class Lttng:
    def __init__(self, home: Path) -> None:
        if any(Path("/var/run/lttng").glob("lttng-ust-sock-*")):
            sys.exit("programs would register with the machine's lttng-sessiond; stop it first")
        self.home = home
        self.way: dict[str, Any] = {"env": os.environ | {"LTTNG_HOME": str(home)}, "cwd": home}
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

    @contextlib.contextmanager
    def daemon(self) -> Iterator[None]:
        daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], **self.way)
        try:
            deadline = time.monotonic() + 20
            while True:
                with contextlib.suppress(subprocess.CalledProcessError):
                    self.tell("list")
                    break
                if daemon.poll() is not None or time.monotonic() > deadline:
                    sys.exit("lttng-sessiond did not start")
                time.sleep(0.1)
            yield
        finally:
            daemon.terminate()
            daemon.wait()

    @contextlib.contextmanager
    def session(self, output: Path, glob: str) -> Iterator[None]:
        """With buffers large enough that it need not discard, which would be cheaper."""
        self.tell("create", "bench", f"--output={output}")
        try:
            self.tell("enable-channel", "-u", "--subbuf-size=4M", "--num-subbuf=8", "channel")
            self.tell("enable-event", "-u", "--channel=channel", glob)
            self.tell("start")
            yield
        finally:
            self.tell("destroy")
