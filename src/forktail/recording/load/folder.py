"""Finding a recording, and opening its trace."""

from __future__ import annotations

import contextlib
import os
import zlib
from collections.abc import Container

from forktail.capture.chunk_folders import UNFINISHED, latest_run, runs_in
from forktail.ctf import Trace, open_trace
from forktail.ctf.follow import GrowingTrace
from forktail.errors import InputError

FORMAT_VERSION = 2

_METADATA_COPIES = (os.path.join("trace", "metadata"), "metadata.copy")
_EVENTS_COPIES = (os.path.join("events", "metadata"), "events.copy")
_LARGEST_METADATA = 64 << 20
_SIGNS_OF_CHUNKS = (".chunk-lock", "sender")  # which spare listing other programs' folders


def newest_part(path: str) -> str:
    """The newest chunk of a rotated recording, or else the recording itself."""
    return (latest_run(path) or [path])[-1]


def newest_recording(folder: str = ".") -> str:
    found = []
    for entry in os.scandir(folder):
        is_rotated = any(os.path.exists(os.path.join(entry.path, it)) for it in _SIGNS_OF_CHUNKS)
        newest = newest_part(entry.path) if is_rotated else entry.path
        for name in _METADATA_COPIES:
            path = os.path.join(newest, name)
            if os.path.isfile(path) and os.path.isdir(os.path.join(newest, "trace")):
                found.append((os.stat(path).st_mtime_ns, os.path.normpath(entry.path)))
    if not found:
        raise InputError(
            "there is no recording in this folder; name one, or make one with forktail record"
        )
    return max(found)[1]


def bring_up_to_date(path: str, *, with_totals: bool = True) -> bool:
    """Returns whether the recording is in progress."""
    if os.path.exists(os.path.join(path, UNFINISHED)):
        path = os.path.join(path, os.pardir)
    if not os.path.exists(os.path.join(path, "control")):
        return False
    from forktail.capture.control import is_in_progress, refresh

    return refresh(path, with_totals=with_totals) or is_in_progress(path)


def _is_intact(metadata: bytes) -> bool:
    text, _, checksum = metadata.rpartition(b"/* crc32 ")
    return checksum.strip() == b"%08x */" % zlib.crc32(text)


def read_metadata(path: str, names: tuple[str, str] = _METADATA_COPIES) -> bytes:
    """The copy that passes its checksum, or else whichever there is."""
    copies = []
    for name in names:
        if os.path.isfile(file_path := os.path.join(path, name)):
            with open(file_path, "rb") as file:
                copies.append(file.read(_LARGEST_METADATA))
    if not copies and os.path.isfile(os.path.join(path, "unsent")):
        raise InputError(f"{path} has only what a relay did not take; send it with forktail resume")
    if not copies:
        raise InputError(f"{path} is not a recording; give a folder that forktail record made")
    return next(filter(_is_intact, copies), copies[0])


def open_recorded_trace(path: str, *, in_progress: bool = False) -> Trace:
    if not os.path.isdir(os.path.join(path, "trace")) and (runs := runs_in(path)):
        from forktail.recording.load.chunked import open_latest_run

        return open_latest_run(runs, in_progress=in_progress)
    trace = open_one_trace(path, in_progress=in_progress)
    if "forktail_chunk" in trace.env:
        from forktail.recording.load.chunked import open_chunk

        return open_chunk(path, trace)
    return trace


def open_one_trace(path: str, *, in_progress: bool = False) -> Trace:
    try:
        os.listdir(path)
        folder, metadata = os.path.join(path, "trace"), read_metadata(path)
        trace = (
            GrowingTrace(folder, lambda: metadata)
            if in_progress
            else open_trace(folder, metadata=metadata)
        )
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename}: {error.strerror}; give a recording's folder"
        ) from None
    version = trace.env.get("forktail_format")
    if not isinstance(version, int):
        raise InputError(f"{path} holds a CTF trace, but is not a forktail recording")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this forktail reads up to "
            f"{FORMAT_VERSION}; upgrade forktail"
        )
    return trace


def events_folders(path: str) -> list[str]:
    """One for each chunk that has any. A full disk may have left a folder empty."""
    found = []
    for part in latest_run(path) or [path]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if os.listdir(folder := os.path.join(part, "events")):
                found.append(folder)
    return found


def open_events_trace(path: str, without: Container[str] = ()) -> Trace:
    """The metadata only grows, so that of the newest chunk serves for all."""
    while True:
        found = events_folders(path)
        found = [folder for folder in found[:-1] if folder not in without] + found[-1:]
        folders = found or [os.path.join(path, "events")]
        try:
            metadata = read_metadata(os.path.dirname(folders[-1]), _EVENTS_COPIES)
            return open_trace(*folders, metadata=metadata)
        except (InputError, FileNotFoundError):
            if all(map(os.path.isdir, found)):  # or else --keep has deleted one meanwhile
                raise


def intact_metadata(path: str) -> dict[tuple[str, str], bytes]:
    """For each of a recording's traces, by the names of its two copies."""
    return {
        names: read_metadata(path, names)
        for names in (_METADATA_COPIES, _EVENTS_COPIES)
        if any(os.path.isfile(os.path.join(path, name)) for name in names)
    }
