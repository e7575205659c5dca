"""A relay that a recording is streamed to, and what both ends take from the user."""

from __future__ import annotations

import codecs
import os
import re
from typing import NamedTuple

from forktail.errors import InputError

TOKEN_VARIABLE = "FORKTAIL_TOKEN"
LOOPBACK = "127.0.0.1"
UNSENT_FILE = "unsent"
"""In the sender's folder: the frames that the relay has not taken."""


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
