"""Tries a request again until the server has judged it, and knows when to give up."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable

from forktail.errors import InputError
from forktail.push.server import Answer, Server

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30.0
_LAST_SECONDS = 5
"""A recorder that is stopped along with the sender has just finished a chunk."""
_GLANCE = 0.05


class Over(Exception):
    """The rest is for the next run."""


class Delivery:
    def __init__(
        self,
        server: Server,
        patience: float | None,
        is_stopped: Callable[[], bool],
        tell: Callable[[str], None],
    ) -> None:
        """`patience` is the seconds for which one request may fail; None is for ever."""
        self._server, self._tell, self.is_stopped = server, tell, is_stopped
        self._patience = math.inf if patience is None else patience
        self._deadline = math.inf
        self._has_stored = False
        self._trouble = ""

    def pause(self, seconds: float) -> None:
        """It takes no lock, so that a signal's handler may do the stopping."""
        end = time.monotonic() + seconds
        while not self.is_stopped() and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _GLANCE + left / 10, 0.5))

    def check_time(self) -> None:
        if self.is_stopped():
            self._deadline = min(self._deadline, time.monotonic() + _LAST_SECONDS)
        if time.monotonic() > self._deadline:
            raise Over

    def deliver(self, body: bytes, is_wanted: Callable[[], bool]) -> Answer | None:
        """It was stored or refused, or else stopped being wanted while the server was away."""
        self.check_time()
        end, backoff = time.monotonic() + self._patience, _FIRST_WAIT
        while (answer := self._server.send(body)).verdict not in ("stored", "refused"):
            # Once it has worked, a 404 or a 401 is more likely a proxy's, in a restart.
            if answer.verdict == "wrong" and not self._has_stored:
                raise InputError(answer.reason)
            if answer.reason[:100] != self._trouble:
                self._trouble = answer.reason[:100]
                self._tell(f"{answer.reason}; the chunks wait")
            wait = max(answer.wait, backoff * random.uniform(0.5, 1))  # a fleet must not keep step
            backoff = min(backoff * 2, _LONGEST_WAIT)
            if time.monotonic() + wait > end:
                raise Over
            self.pause(wait)
            if self.is_stopped():
                raise Over
            if not is_wanted():
                return None
        if self._trouble:
            self._trouble = ""
            self._tell(f"{self._server.name} answers again")
        self._has_stored |= answer.verdict == "stored"
        return answer
