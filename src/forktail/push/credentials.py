"""What the environment says of who is sending. No message quotes any of it."""

from __future__ import annotations

import base64
import os
import re
from dataclasses import dataclass

from forktail.errors import InputError
from forktail.masking.found import MARK

USER, PASSWORD = "PYROSCOPE_BASIC_AUTH_USER", "PYROSCOPE_BASIC_AUTH_PASSWORD"
TOKEN, TENANT = "PYROSCOPE_AUTH_TOKEN", "PYROSCOPE_TENANT_ID"


def _variable(name: str) -> str:
    """A secret that was read from a file often ends in a newline."""
    value = os.environ.get(name, "").strip("\r\n")
    if name in (TOKEN, TENANT) and not re.fullmatch(r"[!-~]*", value):
        raise InputError(f"{name} has a character that an HTTP header cannot; check its value")
    return value


@dataclass(frozen=True, repr=False)
class Credentials:
    authorization: str
    tenant: str
    secrets: tuple[str, ...]

    @classmethod
    def from_environment(cls) -> Credentials:
        user, password, token, tenant = map(_variable, (USER, PASSWORD, TOKEN, TENANT))
        if token and (user or password):
            raise InputError(f"{TOKEN} and {USER} are two ways to sign in; set only one")
        if bool(user) != bool(password):
            raise InputError(f"{USER} and {PASSWORD} go together; set both")
        if user:
            basic = base64.b64encode(os.fsencode(f"{user}:{password}")).decode()
            return cls(f"Basic {basic}", tenant, (basic.rstrip("="), password))
        return cls(f"Bearer {token}", tenant, (token,)) if token else cls("", tenant, ())

    @property
    def headers(self) -> dict[str, str]:
        headers = {"Authorization": self.authorization, "X-Scope-OrgID": self.tenant}
        return {name: value for name, value in headers.items() if value}

    def hidden_in(self, text: str) -> str:
        """A server's complaint may quote the request."""
        for secret in self.secrets:
            text = text.replace(secret, MARK)
        return text
