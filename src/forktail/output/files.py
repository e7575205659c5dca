"""Output that appears whole or not at all."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import BinaryIO

from forktail.errors import InputError


def draft_beside(path: str) -> str:
    """Hidden, so that neither a glob nor Spark takes it for the real thing."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:40]}.{os.urandom(4).hex()}.part")


@contextmanager
def explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        pass  # the reader has seen enough
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"cannot write {os.fspath(path)}: {cause}; give another -o") from None


@contextmanager
def written_whole(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` if the block ends well, and else is removed.

    A pipe or a device, such as /dev/stdout, is written to and never replaced. A `private` file is
    closed to others from its first byte, whatever the one that it replaces allowed.
    """
    with explained(path):
        try:
            mode = os.stat(path).st_mode
        except FileNotFoundError:
            mode = None
        is_descriptor = os.fspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
        if is_descriptor or (mode is not None and not stat.S_ISREG(mode)):
            with open(path, "ab") as file:
                yield file
            return
        target = os.path.realpath(path)
        draft = draft_beside(target)
        try:
            first_mode = 0o666 if mode is None and not private else 0o600
            with open(draft, "xb", 1 << 20, opener=partial(os.open, mode=first_mode)) as file:
                if mode is not None and not private:
                    os.fchmod(file.fileno(), stat.S_IMODE(mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


@contextmanager
def folder_written_whole(path: str, top: str, *, private: bool = False) -> Iterator[str]:
    """A folder that becomes `path`/`top` if the block ends well. `path` must be new or empty."""
    mode = 0o700 if private else 0o777
    with explained(path), ExitStack() as undo:
        try:
            os.mkdir(path, mode)
            undo.callback(_remove_if_empty, path)
        except FileExistsError:
            if not os.path.isdir(path) or os.listdir(path):
                raise InputError(f"{path} exists already; give a new folder with -o") from None
        os.mkdir(draft := draft_beside(os.path.join(path, top)), mode)
        undo.callback(shutil.rmtree, draft, ignore_errors=True)
        yield draft
        os.rename(draft, os.path.join(path, top))
        undo.pop_all()


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)
