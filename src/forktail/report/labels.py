"""Short descriptions of processes, frames and stacks."""

from __future__ import annotations

import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence

from forktail.analysis.blame import blamed, is_own_source
from forktail.model.frames import Frame, Stack, down_to_entry
from forktail.model.processes import Process, signal_name
from forktail.recording import Recording
from forktail.report.page import Page, counted, shorten


def quoted(argv: Sequence[str]) -> str:
    """For reading, not for a shell: its way of writing a quote inside quotes is hard on the eye."""
    return " ".join(f'"{word}"' if "'" in word else shlex.quote(word) for word in argv)


def command(process: Process) -> str:
    """Its command line, after the name that it took if it renamed itself."""
    argv = process.argv
    line = quoted([os.path.basename(argv[0]) or argv[0], *argv[1:]]) if argv else process.name
    started_as = {os.path.basename(argument)[:15] for argument in (*argv[:2], process.exe or "")}
    renamed = argv and process.name[:15] not in started_as
    return f"[{process.name}] {line}" if renamed else line


def ending(process: Process) -> str:
    end = process.end
    if end is None:
        return "running" if process.end_ns is None else "ended"
    if end.exec:
        return f"exec {end.exec}"
    return signal_name(end.signal) if end.signal else f"exit {end.code}"


def commands(recording: Recording, ids: Sequence[str], width: int) -> str:
    """Who these processes were, in as much detail as fits."""
    first = recording.process(ids[0])
    if len(ids) == 1:
        return shorten(f"{first.id} (pid {first.pid}): {command(first)}", width)
    counts = Counter(command(recording.process(id)) for id in ids)
    names = [name if count == 1 else f"{name} (x{count})" for name, count in counts.most_common()]
    text = f"{len(ids)} processes: "
    for shown, name in enumerate(names):
        rest = f" and {len(names) - shown - 1} more" if shown + 1 < len(names) else ""
        if not shown:
            text += shorten(name, max(width - len(text) - len(rest), 20))
        elif len(text) + 2 + len(name) + len(rest) <= width:
            text += f", {name}"
        else:
            return f"{text} and {len(names) - shown} more"
    return text


def relative(path: str) -> str:
    return path.removeprefix(os.getcwd().rstrip("/") + "/") if path.startswith("/") else path


def brief_name(frame: Frame) -> str:
    """Without parameters and template arguments."""
    name = frame.function
    if not name:
        return place(frame, brief=True)
    if "operator" not in name:
        name = name.replace("(anonymous namespace)::", "")
        for _ in range(16):
            name, count = re.subn(r"(?<=[\w\]])(<[^<>]*>|\([^()]*\))( const)?", "", name)
            if not count:
                break
    return name


def place(frame: Frame, *, brief: bool = False) -> str:
    if frame.file and frame.line:
        file = relative(frame.file)
        return f"{os.path.basename(file) if brief and len(file) > 32 else file}:{frame.line}"
    if frame.offset is None:
        return "[lost]"
    if frame.module:
        return f"{os.path.basename(frame.module)}+{frame.offset:#x}"
    return f"{frame.offset:#x} (generated code)"


def one_line(stack: Stack) -> str:
    """The blamed frame with its place, then its callers."""
    if not stack:
        return "[stack lost]"
    first, *callers = down_to_entry(stack)[blamed(stack) :][:8]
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


def add_stack(page: Page, recording: Recording, stack: Stack, complete: bool, limit: int) -> None:
    frames = down_to_entry(stack) if complete else stack
    culprit = blamed(stack)
    limit = max(limit, culprit + 3)
    for index, frame in enumerate(frames[:limit]):
        where = place(frame) + (" (inlined)" if frame.inlined else "")
        name = frame.function or "?"
        room = max(page.width - len(where) - 6, 30)
        name = shorten(name if len(name) <= room else brief_name(frame), room)
        page.add(
            "    ", (name, "bold" if index == culprit else "plain"), "  ", (where, "dim"), cut=False
        )
        if index == culprit and (line := source_line(recording, frame)):
            page.add("        ", line)
    if len(frames) > limit:
        page.add(
            "    ", (f"... {counted(len(frames) - limit, 'more frame')} (--json has all)", "dim")
        )
    if not complete:
        page.add("    ", ("[truncated]", "warning"))
