"""Finds or makes a sender's folder. Below the relay's own, no link is ever followed."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
from collections.abc import Iterator

from forktail.relay.protocol import Hello, Refusal

_ID_FILE = "sender"
_LONGEST_NAME = 200
_naming = threading.Lock()


@contextlib.contextmanager
def closing(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)


def open_file(folder: int, name: str, flags: int) -> int:
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)


def open_folder(parent: int, name: str, *, create: bool = True) -> int:
    if create:
        with contextlib.suppress(FileExistsError):
            os.mkdir(name, 0o700, dir_fd=parent)
    return open_file(parent, name, os.O_RDONLY | os.O_DIRECTORY)


def check_names(hello: Hello) -> None:
    for what, name in (("host name", hello.host), ("recording's name", hello.name)):
        is_plain = name.isprintable() and "/" not in name and not name.startswith(".")
        if not is_plain or not 0 < len(name.encode()) <= _LONGEST_NAME:
            raise Refusal(
                f"the {what} {name!a} cannot be a folder's; it must be printable, at most "
                f"{_LONGEST_NAME} bytes, and have no slash and no dot at the start"
            )


def open_recording_folder(root: str, hello: Hello) -> tuple[int, str]:
    """A descriptor of it, and its path below `root`. The id in it is how a sender finds it again,
    even after a restart of the relay."""
    top_fd = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    with closing(top_fd) as top, closing(open_folder(top, hello.host)) as host:
        similar = (name for name in os.listdir(host) if name.startswith(hello.name))
        name = next((name for name in similar if _id_in(host, name) == hello.id.hex()), None)
        if name is None and hello.acknowledged:
            raise Refusal(
                f"the beginning of {hello.host}/{hello.name} is no longer in the relay's folder; "
                "restart a relay with the same -o, and leave recordings in place until they end"
            )
        name = name or _create(host, hello)
        os.fsync(host)
        os.fsync(top)
        return open_folder(host, name, create=False), f"{hello.host}/{name}"


def open_own_folder(path: str, hello: Hello) -> int:
    """For a folder that the user has named: an empty one, or this recording's."""
    with closing(os.open(path, os.O_RDONLY | os.O_DIRECTORY)) as folder:
        if not hello.acknowledged and not os.listdir(folder):
            _write_id(folder, hello)
        elif _id_in(folder, ".") != hello.id.hex():
            raise Refusal(
                f"{path} is not the beginning of {hello.host}/{hello.name}; give that one"
            )
        return os.dup(folder)


def _id_in(host: int, name: str) -> str | None:
    try:
        with (
            closing(open_folder(host, name, create=False)) as folder,
            closing(open_file(folder, _ID_FILE, os.O_RDONLY)) as file,
        ):
            return os.read(file, 64).decode(errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def _write_id(folder: int, hello: Hello) -> None:
    try:
        with open(open_file(folder, _ID_FILE, os.O_WRONLY | os.O_CREAT), "w") as file:
            print(hello.id.hex(), file=file, flush=True)
            os.fsync(file.fileno())
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(_ID_FILE, dir_fd=folder)
        raise
    os.fsync(folder)


def _create(host: int, hello: Hello) -> str:
    """Under another name first, so that no folder is ever without its id."""
    draft = f".{hello.id.hex()}"
    with closing(open_folder(host, draft)) as folder:
        try:
            _write_id(folder, hello)
        except OSError:
            with contextlib.suppress(OSError):
                os.rmdir(draft, dir_fd=host)
            raise
    with _naming:
        taken = set(os.listdir(host))
        names = itertools.chain([hello.name], (f"{hello.name}-{n}" for n in itertools.count(2)))
        name = next(name for name in names if name not in taken)
        os.rename(draft, name, src_dir_fd=host, dst_dir_fd=host)
    return name
