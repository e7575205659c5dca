"""The one server that was named, and what its answers mean."""

from __future__ import annotations

import contextlib
import json
from typing import Literal, NamedTuple

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, LocationParseError
from urllib3.util import Url, parse_url

from forktail import __version__
from forktail.errors import InputError
from forktail.push.credentials import PASSWORD, TENANT, TOKEN, USER, Credentials
from forktail.wording.text import shorten

_METHOD = "/push.v1.PusherService/Push"
_HEADERS = {
    "Content-Type": "application/proto",
    "Connect-Protocol-Version": "1",
    "User-Agent": f"forktail/{__version__}",
}
_CONNECT_SECONDS, _ANSWER_SECONDS, _LONGEST_WAIT = 10, 30, 3600
_MOST_READ, _MOST_SHOWN = 1 << 16, 400
_OUT_OF_TIME = "outside of ingestion window"


class Answer(NamedTuple):
    verdict: Literal["stored", "later", "refused", "wrong"]
    """What is "refused" is this profile. What is "wrong" is the URL or the credentials."""
    reason: str = ""
    wait: float = 0
    """The seconds that the server asked for."""


def _parsed(text: str) -> Url:
    """No message quotes it, since it may hold a password."""
    if "@" in text:
        raise InputError(f"--to must hold no credentials; set {USER} and {PASSWORD}")
    with contextlib.suppress(LocationParseError):
        url = parse_url(text.strip())
        if url.scheme in ("http", "https") and url.host and not (url.query or url.fragment):
            return url._replace(path=(url.path or "").rstrip("/").removesuffix(_METHOD))
    raise InputError("--to is not of the form http[s]://HOST[:PORT][/PATH]; give Pyroscope's URL")


def _cause(error: BaseException) -> str:
    while error.__cause__ or error.__context__:
        error = error.__cause__ or error.__context__ or error
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _complaint(body: bytes) -> str:
    text = body.decode(errors="replace")
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        return str(json.loads(text)["message"])
    return "" if text.lstrip().startswith("<") else text


def _wait(response: urllib3.BaseHTTPResponse) -> float:
    with contextlib.suppress(InvalidHeader, ValueError, OverflowError):
        return min(urllib3.Retry().get_retry_after(response) or 0, _LONGEST_WAIT)
    return 0


class Server:
    def __init__(self, url: str) -> None:
        self._url, self._credentials = _parsed(url), Credentials.from_environment()
        self.name = self._url.url
        self.identity = f"{self.name} {self._credentials.tenant}"
        # A pool is bound to its host, and knows of no proxy and no .netrc.
        self._pool = urllib3.connection_from_url(
            self.name,
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=_ANSWER_SECONDS),
            headers=_HEADERS | self._credentials.headers,
            retries=False,
        )

    def close(self) -> None:
        self._pool.close()

    def send(self, body: bytes) -> Answer:
        path = f"{self._url.path or ''}{_METHOD}"
        try:
            response = self._pool.urlopen("POST", path, body, redirect=False, preload_content=False)
        except (HTTPError, OSError) as error:
            return Answer("later", f"{self.name} does not answer: {self._quoted(_cause(error))}")
        said = b""
        with contextlib.suppress(HTTPError, OSError):  # the status has told what became of it
            said = response.read(_MOST_READ)
        response.close()  # the connection too, if more was to come
        response.release_conn()
        return self._meaning(response, _complaint(said))

    def _quoted(self, text: str) -> str:
        return shorten(" ".join(self._credentials.hidden_in(text).split()), _MOST_SHOWN)

    def _meaning(self, response: urllib3.BaseHTTPResponse, complaint: str) -> Answer:
        status = response.status
        reason = f"{self.name} answers {status}"
        if 200 <= status < 300:
            if "html" in response.headers.get("Content-Type", ""):  # a page to sign in, or Grafana
                return Answer("wrong", f"{reason} with a web page; give --to Pyroscope's own URL")
            return Answer("stored")
        if 300 <= status < 400:
            return Answer("wrong", f"{reason}, and no redirect is followed; give --to the last URL")
        reason += f" ({self._quoted(complaint)})" if complaint.strip() else ""
        if status in (400, 413, 422) or _OUT_OF_TIME in complaint:
            return Answer("refused", reason)
        if status in (408, 425, 429, 499) or status >= 500:
            return Answer("later", reason, _wait(response))
        if status in (401, 403):
            return Answer("wrong", f"{reason}; check {USER} and {PASSWORD}, {TOKEN}, and {TENANT}")
        return Answer("wrong", f"{reason}; give --to Pyroscope's URL, without /ingest")
