"""Short descriptions of frames and stacks."""

from __future__ import annotations

import os
import re
from itertools import filterfalse, islice

from forktail.analysis.blame import blamed, is_own_source
from forktail.analysis.names import LOST
from forktail.model.frames import Frame, Stack, down_to_entry
from forktail.model.python import is_importing, short_path
from forktail.model.spellings import shortened
from forktail.recording import Recording

CHAIN_FRAMES = 8
_RUSTC = re.compile(r"^/rustc/[0-9a-f]{40}/")  # the compiler's commit, which is no folder here


def relative(path: str) -> str:
    path = _RUSTC.sub("", path)
    return path.removeprefix(os.getcwd().rstrip("/") + "/") if path.startswith("/") else path


def brief_name(frame: Frame) -> str:
    if frame.kind == "python" and frame.function:
        return frame.function
    return shortened(frame.function) if frame.function else place(frame, brief=True)


def place(frame: Frame, *, brief: bool = False) -> str:
    if frame.file and frame.line:
        file = relative(frame.file)
        shorter = short_path if frame.kind == "python" else os.path.basename
        return f"{shorter(file) if brief and len(file) > 32 else file}:{frame.line}"
    if frame.kind == "python" and frame.file:  # some instructions have no line
        return relative(frame.file)
    if frame.offset is None:
        return LOST
    if frame.module:
        return f"{os.path.basename(frame.module)}+{frame.offset:#x}"
    return f"{frame.offset:#x} (generated code)"


def from_blamed(stack: Stack) -> Stack:
    return down_to_entry(stack)[blamed(stack) :]


def one_line(stack: Stack, room: int | None = None) -> str:
    """The blamed frame with its place, then its callers, as many as fit whole."""
    return fitted_chain(from_blamed(stack), room)


def fitted_chain(frames: Stack, room: int | None) -> str:
    frames = (*frames[:1], *islice(filterfalse(is_importing, frames[1:]), CHAIN_FRAMES - 1))
    text = call_chain(frames)
    while room and len(text) > room and len(frames) > 1:
        text = f"{call_chain(frames := frames[:-1])} < ..."
    return text


def call_chain(frames: Stack) -> str:
    if not frames:
        return "[stack lost]"
    first, *callers = frames[:CHAIN_FRAMES]
    head = f"{brief_name(first)} at {place(first, brief=True)}" if first.function else place(first)
    names = [brief_name(frame) for frame in callers]
    own_module = os.path.basename(first.module or "")
    return " < ".join([head, *(re.sub(rf"^{re.escape(own_module)}(?=\+0x)", "", n) for n in names)])


def source_line(recording: Recording, frame: Frame) -> str | None:
    if not (frame.file and frame.line and is_own_source(frame)):
        return None
    words = "".join(recording.source_lines(frame.file)[frame.line - 1 : frame.line]).split()
    if not words:
        return None
    doubt = " (edited since the build)" * recording.is_edited(frame.file, frame.module)
    return f"{frame.line}{doubt} | {' '.join(words)}"
