"""Where this installation keeps its native files, and the user's caches."""

from __future__ import annotations

import contextlib
import os
import re
import sys

import forktail
from forktail.errors import InputError, LaunchError

AGENT = "forktail-agent.so"
COLLECTOR = "forktail-collect"
_SERVER = r"(https?://([^/?#]*@)?([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?|file://)(/[^@?#]*)?"


def native_file(name: str) -> str:
    """An editable install keeps the built files apart from the sources, so look in both."""
    for folder in (*forktail.__path__, *(os.path.join(entry, "forktail") for entry in sys.path)):
        path = os.path.join(folder, "native", name)
        if os.path.isfile(path):
            return path
    raise LaunchError(f"{name} is missing from this installation; install forktail again")


def _cache_home() -> str:
    home = os.environ.get("XDG_CACHE_HOME", "")
    return home if os.path.isabs(home) else os.path.expanduser("~/.cache")


def debuginfod_servers() -> list[str]:
    """Only the user names them. Since elfutils 0.192 the list may have policies among them."""
    words = os.environ.get("DEBUGINFOD_URLS", "").split()
    servers = [it if "://" in it else f"http://{it}" for it in words if not it.startswith("ima:")]
    if not servers:
        raise InputError("--debuginfod needs a server; set DEBUGINFOD_URLS to your distribution's")
    for number, server in enumerate(servers, 1):
        if not re.fullmatch(_SERVER, server):  # it is not quoted, since it may hold a password
            raise InputError(
                f"server {number} in DEBUGINFOD_URLS is not of the form "
                "https://[USER:PASSWORD@]HOST[:PORT][/PATH]; write a /, ? or # in a password as "
                "%2F, %3F or %23"
            )
    return [each.rstrip("/") for each in servers]


def debuginfod_caches() -> list[str]:
    if chosen := os.environ.get("DEBUGINFOD_CACHE_PATH"):
        return [chosen]
    return [os.path.expanduser("~/.debuginfod_client_cache"), f"{_cache_home()}/debuginfod_client"]


def debuginfod_files(build_id: str) -> list[str]:
    """Those that gdb or `debuginfod-find` has fetched. An empty one stands for a refusal."""
    if not build_id.isalnum():
        return []
    roots = debuginfod_caches()
    paths = (f"{root}/{build_id}/{name}" for root in roots for name in ("debuginfo", "executable"))
    found = []
    for path in paths:
        with contextlib.suppress(OSError):
            found += [path] if os.path.getsize(path) else []
    return found


def cache_folder(name: str, create: bool = False) -> str:
    """Raises OSError unless it exists and only this user can write to it."""
    if not os.path.isabs(home := _cache_home()):
        raise FileNotFoundError("no home folder")
    folder = os.path.join(home, "forktail", name)
    if create:
        for path in (home, os.path.dirname(folder), folder):
            os.makedirs(path, mode=0o700, exist_ok=True)
    # Under sudo the folder may be another user's, whose entries root must not believe.
    status = os.stat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(f"{folder} is not private")
    return folder
