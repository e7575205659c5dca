"""How the chunks of `--rotate` are named and marked. The collector's chunk_folders.c agrees."""

from __future__ import annotations

import os

PREFIX = "chunk-"
FINISHED, UNFINISHED = "finished", "unfinished"
"""The two names of a chunk's mark, a file that says which run made it."""
MARK = "forktail chunk "


def chunk_name(number: int) -> str:
    return f"{PREFIX}{number:08}"


def chunk_number(name: str) -> int | None:
    digits = name.removeprefix(PREFIX)
    is_one = digits.isascii() and digits.isdigit() and chunk_name(int(digits)) == name
    return int(digits) if is_one else None


def chunk_numbers(folder: str | int | os.PathLike[str]) -> list[int]:
    """Rising. They go by the names alone."""
    return sorted(n for n in map(chunk_number, os.listdir(folder)) if n is not None)


def run_of(chunk: str) -> str | None:
    """None if forktail did not make that folder, or it has gone."""
    for name in (FINISHED, UNFINISHED, FINISHED):  # it may be renamed meanwhile
        try:
            with open(os.path.join(chunk, name), "rb") as file:
                text = file.readline(64).decode(errors="replace")
        except OSError:
            continue
        return text.removeprefix(MARK).strip() if text.startswith(MARK) else None
    return None


def runs_in(folder: str) -> list[list[str]]:
    """The paths of the chunks, by the run of `record` that made them. Both go from old to new."""
    try:
        paths = [os.path.join(folder, chunk_name(number)) for number in chunk_numbers(folder)]
    except OSError:
        return []
    runs: dict[str, list[str]] = {}
    for path in paths:
        if run := run_of(path):
            runs.setdefault(run, []).append(path)
    return list(runs.values())


def latest_run(folder: str) -> list[str]:
    """Empty unless the folder is that of a rotated recording."""
    runs = [] if os.path.isdir(os.path.join(folder, "trace")) else runs_in(folder)
    return runs[-1] if runs else []


def later_chunks(chunk: str) -> list[str]:
    """Those of the same run that lie beside it."""
    folder, name = os.path.split(os.path.abspath(chunk))
    for run in runs_in(folder) if chunk_number(name) is not None else ():
        if (own := os.path.join(folder, name)) in run:
            return run[run.index(own) + 1 :]
    return []
