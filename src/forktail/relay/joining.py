"""Adds the frames that a sender had to keep to the part of its recording that did arrive."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from typing import IO

from forktail.capture.destination import UNSENT_FILE
from forktail.errors import InputError
from forktail.relay.folders import open_own_folder
from forktail.relay.protocol import (
    HEAD_BYTES,
    LARGEST_PAYLOAD,
    Frame,
    Hello,
    Refusal,
    decode,
    frame_size,
)
from forktail.relay.store import Store


def _frames(file: IO[bytes]) -> Iterator[Frame]:
    """Up to the first that is torn, as the last is if the sender was killed or its disk filled."""
    with contextlib.suppress(Refusal):
        while len(head := file.read(HEAD_BYTES)) == HEAD_BYTES:
            size = frame_size(memoryview(head), LARGEST_PAYLOAD)
            yield decode(memoryview(head + file.read(size - HEAD_BYTES)))


def join(file: IO[bytes], recording: str) -> bool:
    """Returns, once they are durable, whether the frames reached the recording's end.

    Each frame says where its bytes go, so this may be interrupted and repeated.
    """
    frames = _frames(file)
    if (first := next(frames, None)) is None:
        raise InputError("what the sender kept is damaged, or from another release of forktail")
    hello = Hello.parse(first)
    try:
        if not hello.acknowledged:
            os.makedirs(recording, 0o700, exist_ok=True)
        with contextlib.closing(Store(open_own_folder(recording, hello), first.number)) as store:
            for frame in frames:
                store.write(frame)
            store.sync()
            return store.has_ended
    except OSError as error:
        raise InputError(
            f"cannot write to {recording}: {error.strerror}; nothing is lost, so mend that and run "
            "this again"
        ) from None


def join_folder(folder: str, recording: str) -> bool:
    """As `join`, for a sender's folder on this machine, which it then removes."""
    path = os.path.join(folder, UNSENT_FILE)
    if not os.path.exists(path):
        raise InputError(
            f"{folder} holds nothing to send; it is removed once all of it has arrived"
        )
    with open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno == errno.EWOULDBLOCK:
                cause = f"{folder} is still being recorded or sent; wait for that to end"
                raise InputError(cause) from None
        is_whole = join(file, recording)
    if is_whole:
        with contextlib.suppress(OSError):  # it may be on a card that is mounted read-only
            os.unlink(path)
            os.rmdir(folder)
    return is_whole
