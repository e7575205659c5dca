"""Fetches debug files from the servers that the user has named, into debuginfod's own cache."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import closing, suppress
from http.client import HTTPException, HTTPMessage
from typing import IO

from forktail.errors import InputError
from forktail.installation import debuginfod_caches, debuginfod_servers
from forktail.symbols.elf import ElfError, ElfFile

_SECONDS = 10
_PROGRESS = 100 << 10
"""A server must send this much in each DEBUGINFOD_TIMEOUT, as with the client of elfutils."""
_MAX_BYTES = 8 << 30
_REST_SECONDS = 60

_resting: dict[str, tuple[float, str]] = {}
"""By server, when and how it failed. One that is down must not be waited for once per binary."""


class NotFetched(Exception):
    """Says what each server did."""


class _Unreachable(NotFetched):
    pass


def _setting(name: str, default: int, most: int = 10**6) -> int:
    text = os.environ.get(name, "")
    return min(int(text), most) if text.isdecimal() and int(text) else default


def _host(url: str) -> str:
    """Without a password, since it goes into reports."""
    return urllib.parse.urlsplit(url).netloc.rpartition("@")[2]


def _origin(url: str) -> str:
    return f"{urllib.parse.urlsplit(url).scheme}://{_host(url)}"


class _NamedHostsOnly(urllib.request.HTTPRedirectHandler):
    def redirect_request(
        self,
        req: urllib.request.Request,
        fp: IO[bytes],
        code: int,
        msg: str,
        headers: HTTPMessage,
        newurl: str,
    ) -> urllib.request.Request | None:
        if _origin(newurl) not in map(_origin, debuginfod_servers()):
            raise NotFetched(f"points to {_origin(newurl)}, which is not in DEBUGINFOD_URLS")
        return super().redirect_request(req, fp, code, msg, headers, newurl)


class _Download(threading.Thread):
    """A thread, because no timeout of a socket bounds a name's lookup, or a trickle of bytes."""

    def __init__(self, url: str, file: IO[bytes], seconds: int) -> None:
        super().__init__(daemon=True)
        self._url, self._file, self._seconds = url, file, seconds
        self._size = 0
        self._failure: NotFetched | None = None

    def run(self) -> None:
        try:
            self._copy()
        except NotFetched as error:
            self._failure = error
        except urllib.error.HTTPError as error:
            is_absent = error.code == 404
            self._failure = NotFetched("does not have it" if is_absent else f"answers {error.code}")
        except (OSError, ValueError, OverflowError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            cause = getattr(reason, "strerror", None) or type(reason).__name__
            self._failure = _Unreachable(f"fails: {cause}")

    def _copy(self) -> None:
        parts = urllib.parse.urlsplit(self._url)
        url = parts._replace(netloc=_host(self._url)).geturl()
        passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
        if parts.username:
            user, password = map(urllib.parse.unquote, (parts.username, parts.password or ""))
            passwords.add_password(None, url, user, password, is_authenticated=True)
        handlers = _NamedHostsOnly(), urllib.request.HTTPBasicAuthHandler(passwords)
        limit = _setting("DEBUGINFOD_MAXSIZE", _MAX_BYTES, 1 << 62)
        with urllib.request.build_opener(*handlers).open(url, timeout=2 * self._seconds) as answer:
            announced = int(answer.headers.get("Content-Length") or 0)
            while max(announced, self._size) <= limit and (chunk := answer.read1(1 << 20)):
                self._size += self._file.write(chunk)
        if max(announced, self._size) > limit:
            raise NotFetched(f"has a file of over {limit:,} bytes, which DEBUGINFOD_MAXSIZE limits")
        if self._size < announced:
            raise NotFetched("broke off")
        self._file.flush()

    def finish(self) -> None:
        """If it raises, the thread ends at its next write, since the file is then closed."""
        self.start()
        deadline = time.monotonic() + _setting("DEBUGINFOD_MAXTIME", 10**6)
        while self.is_alive():
            before = self._size
            self.join(min(self._seconds, deadline - time.monotonic()))
            if self.is_alive() and (self._size - before < _PROGRESS or time.monotonic() > deadline):
                raise _Unreachable("is too slow")
        if self._failure:
            raise self._failure


def _check(file: IO[bytes], build_id: str) -> None:
    with suppress(ElfError), closing(ElfFile(f"/proc/self/fd/{file.fileno()}")) as elf:
        if elf.build_id == build_id:
            if not (elf.has_dwarf or elf.section(".debug_str")):  # dwz's may have only strings
                raise NotFetched("sent a file that has no debug information")
            return
    raise NotFetched("sent another file")


def _keep(file: IO[bytes], target: str) -> None:
    os.makedirs(folder := os.path.dirname(target), mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        os.replace(shutil.copy(f"/proc/self/fd/{file.fileno()}", f"{drafts}/draft"), target)


def _fetch_from(server: str, build_id: str, target: str) -> None:
    since, how = _resting.get(server, (0, ""))
    if how and time.monotonic() - since < _REST_SECONDS:
        raise NotFetched(how)
    os.makedirs(cache := os.path.dirname(os.path.dirname(target)), mode=0o700, exist_ok=True)
    # It has no name, so nothing is left of it if this process is killed.
    with tempfile.TemporaryFile(dir=cache) as file:
        url = f"{server}/buildid/{build_id}/debuginfo"
        try:
            _Download(url, file, _setting("DEBUGINFOD_TIMEOUT", _SECONDS)).finish()
        except _Unreachable as error:
            _resting[server] = time.monotonic(), str(error)
            raise
        _check(file, build_id)
        _keep(file, target)


def fetch(build_id: str) -> str:
    """The path of the debug file, from the first server that has it."""
    if not build_id.isalnum():
        raise NotFetched("its build id is damaged")
    try:
        servers = debuginfod_servers()
    except InputError as error:
        raise NotFetched(str(error)) from None
    caches = debuginfod_caches()
    cache = next(filter(os.path.isdir, caches), caches[-1])
    target, answers = os.path.join(cache, build_id, "debuginfo"), []
    for server in servers:
        try:
            _fetch_from(server, build_id, target)
            return target
        except NotFetched as error:
            answers.append(f"{_host(server) or server} {error}")
        except OSError as error:
            raise NotFetched(f"cannot write to {cache}: {error.strerror}") from None
    raise NotFetched("; ".join(answers))
