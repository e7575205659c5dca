"""A relay that a recording is streamed to, and what both ends take from the user."""

from __future__ import annotations

import codecs
import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from forktail.errors import InputError, LaunchError

TOKEN_VARIABLE = "FORKTAIL_TOKEN"
LOOPBACK = "127.0.0.1"
UNSENT_FILE = "unsent"
"""In the sender's folder: the frames that the relay has not taken."""
_SMALLEST_SPOOL = 64 << 10


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    """Without a host, it is the loopback."""
    match = re.fullmatch(r"(?:(?:\[([^\s\[\]]+)\]|([^\s:/\[\]]*)):)?([0-9]{1,5})", text.strip())
    if not match or int(match[3]) > 0xFFFF:
        raise InputError(f"{text!r} is not an address; write it as host:5400 or [::1]:5400")
    return Address(match[1] or match[2] or LOOPBACK, int(match[3]))


def read_token(path: str | None) -> bytes | None:
    """From the file, or else the environment. The collector reads its own in the same way."""
    if path is None:
        if not (text := os.environb.get(TOKEN_VARIABLE.encode())):
            return None
    else:
        try:
            with open(path, "rb") as file:
                text = file.read(1024)
        except OSError as error:
            cause = f"{path} cannot be read: {error.strerror}; give a readable file"
            raise InputError(cause) from None
    token = text.removeprefix(codecs.BOM_UTF8).strip()
    source = TOKEN_VARIABLE if path is None else path
    if not token:
        raise InputError(f"{source} is empty; put a token in it, as from openssl rand -hex 16")
    if not re.fullmatch(rb"[ -~]{1,255}", token):
        raise InputError(f"{source} holds no token; write one line of at most 255 ASCII characters")
    return token


@dataclass(frozen=True, slots=True)
class Destination:
    address: Address
    token_file: str | None = None
    """The collector reads it, so that the token is on no command line."""
    spool_bytes: int | None = None
    timeout: float | None = None
    """How long the end of the recording waits for a relay that makes no progress."""

    def collector_arguments(self) -> list[str]:
        if not self.address.port:
            raise LaunchError("--to cannot have port 0; give the port that the relay printed")
        if self.spool_bytes is not None and self.spool_bytes < _SMALLEST_SPOOL:
            raise LaunchError("--spool is too small for a packet; give at least 64K")
        values = {
            "to": self.address,
            "token-file": self.token_file,
            "spool": self.spool_bytes,
            "relay-timeout": self.timeout,
        }
        return [f"--{name}={value}" for name, value in values.items() if value is not None]

    def resume_command(self, folder: str) -> list[str]:
        """What sends the rest later, from any current folder."""
        token = ["--token-file", os.path.abspath(self.token_file)] if self.token_file else []
        return ["forktail", "resume", os.path.abspath(folder), "--to", str(self.address), *token]
