"""`forktail.push_chunks`: watches a folder, and sends what is finished there."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from forktail.capture.kinds import PathName, several
from forktail.errors import InputError
from forktail.masking import Mask
from forktail.push.delivery import Delivery, Over
from forktail.push.labels import check
from forktail.push.ledger import Ledger, Pushed
from forktail.push.profiles import Requests, requests
from forktail.push.sender import Sender
from forktail.push.server import Server
from forktail.recording import Recording
from forktail.recording.chunks import finished_chunks
from forktail.recording.masked import for_sharing

__all__ = ["Pushed", "push_chunks"]

_ONCE_SECONDS = 30
_SHORTEST_REST, _LONGEST_REST = 0.5, 10


def _chunks(folder: Path, may_come: bool) -> list[Path]:
    try:
        chunks = finished_chunks(folder)
    except OSError as error:
        if may_come and isinstance(error, FileNotFoundError):
            return []
        raise InputError(
            f"cannot read {folder}: {error.strerror}; give the folder of forktail record --rotate"
        ) from None
    if not chunks and (folder / "trace").exists() and not any(folder.glob("chunk-*")):
        raise InputError(f"{folder} is a recording in one piece; record with --rotate")
    return chunks


def push_chunks(
    folder: PathName,
    to: str,
    *,
    labels: Mapping[str, str] | None = None,
    process: str | int | Iterable[str | int] = (),
    once: bool = False,
    timeout: float | None = None,
    state: PathName | None = None,
    stop: threading.Event | None = None,
    on_note: Callable[[str], None] = lambda note: None,
    keep_secrets: bool = False,
    debug_dirs: PathName | Iterable[PathName] = (),
    sysroot: PathName | None = None,
    debuginfod: bool = False,
    interpreter_frames: bool = False,
) -> Pushed:
    """Sends the chunks of `forktail record --rotate` to Pyroscope, as `forktail push` does.

    It returns when `stop` is set, when the server has been away for `timeout` seconds, or with
    `once` when the chunks that were finished are sent. `on_note` is told of each trouble.
    """
    check(given := dict(labels or {}))
    selectors = [str(it) for it in ([process] if isinstance(process, str | int) else process)]
    path, folders, server, pushed = Path(folder), several(debug_dirs), Server(to), Pushed()
    digest = hashlib.sha256(os.fsencode(server.identity)).hexdigest()[:12]
    ledger = Path(state) if state else path / f".push-{digest}"
    patience = _ONCE_SECONDS if once and timeout is None else timeout
    delivery = Delivery(server, patience, (stop or threading.Event()).is_set, on_note)

    def read(chunk: Path) -> Requests:
        recording = Recording(
            chunk,
            debug_dirs=folders,
            sysroot=sysroot,
            debuginfod=debuginfod,
            interpreter_frames=interpreter_frames,
        )
        return requests(for_sharing(recording, Mask(keep_secrets)), given, selectors)

    if not once and not path.exists():
        on_note(f"{path} is not there yet; waiting for it")
    with contextlib.closing(server), contextlib.ExitStack() as held:
        sender = None
        while True:
            is_last, began = once or delivery.is_stopped(), time.process_time()
            chunks = _chunks(path, may_come=not once)
            # However many chunks are kept, looking for new ones takes little of a core.
            rest = min(max(200 * (time.process_time() - began), _SHORTEST_REST), _LONGEST_REST)
            if sender and sender.ledger.is_removed:
                held.close()
                sender = None
            if chunks:  # until then the recorder may need the folder to be empty
                if not sender:
                    book = held.enter_context(contextlib.closing(Ledger(ledger)))
                    sender = Sender(book, delivery, read, pushed, on_note)
                try:
                    for chunk in sender.unsent(chunks):
                        sender.send(chunk)
                except Over:
                    pushed.waiting = len(sender.unsent(_chunks(path, may_come=True)))
                    return pushed
            if is_last:
                return pushed
            delivery.pause(rest)
