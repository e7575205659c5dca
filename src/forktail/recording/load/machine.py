"""Where a recording was made, which decides whether this machine's files say anything about it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from forktail.recording.load.tuples import NamedTuple


class Machine(NamedTuple):
    host: str | None
    """None in the earliest recordings."""
    sender_boot: str | None
    """None unless it was streamed."""

    @classmethod
    def of(cls, env: Mapping[str, object]) -> Machine:
        host, boot = env.get("hostname"), env.get("forktail_sender_boot")
        return cls(None if host is None else str(host), None if boot is None else str(boot))

    @property
    def was_streamed(self) -> bool:
        return self.sender_boot is not None

    @property
    def is_elsewhere(self) -> bool:
        """Many devices are called localhost, so a sender must also share this machine's boot."""
        own_name = re.sub(rb'[^!-~]|["\\]', b"_", os.fsencode(os.uname().nodename)).decode()
        if self.host not in (None, own_name):
            return True
        return self.was_streamed and self.sender_boot != _boot_id()


def _boot_id() -> str | None:
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip()
    except OSError:
        return None
