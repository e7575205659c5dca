"""`forktail.export`, `forktail.diff` and `forktail.query`, which choose among the outputs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from forktail.analysis import gate
from forktail.analysis.diff import Comparison, compare_all, view_pairs
from forktail.errors import InputError
from forktail.exports import formats
from forktail.exports.job import Job
from forktail.model.heap import GATE_KINDS, LeakKind
from forktail.model.lookup import USUAL_PLACES
from forktail.output import sources
from forktail.output.exported import Exported
from forktail.output.files import written_whole
from forktail.output.watcher import unwatched
from forktail.recording import Globs, Recording, Selectors, newest_recording
from forktail.sql.answer import Answer

if TYPE_CHECKING:
    from forktail.analysis.error_diff import ErrorChanges

__all__ = ["Answer", "Comparison", "Exported", "diff", "diff_errors", "export", "query"]

PathName = str | os.PathLike[str]
Readable = Recording | PathName


def _listed(values: Readable | Iterable[Readable]) -> list[Any]:
    several = [values] if isinstance(values, Recording | str | os.PathLike) else values
    return [each if isinstance(each, Recording) else os.fspath(each) for each in several]


def _opened(recording: Readable) -> Recording:
    return recording if isinstance(recording, Recording) else Recording(recording)


def export(
    recording: Readable | Iterable[Readable],
    path: PathName,
    format: str | None = None,
    *,
    view: str | None = None,
    process: Selectors = None,
    begin_ns: int | None = None,
    end_ns: int | None = None,
    thread: Selectors = None,
    focus: str | None = None,
    hide: Globs = (),
    kinds: Iterable[LeakKind] = GATE_KINDS,
    suppressions: PathName | Iterable[PathName] = (),
    default_suppressions: bool = True,
    keep_secrets: bool = False,
) -> Exported:
    """As `forktail export`. Without a `format`, the ending of `path` tells it."""
    roots, format = _listed(recording), formats.choose_format(format, os.fspath(path))
    if not roots or (roots[1:] and format != "parquet"):
        raise InputError(f"{len(roots)} recordings were given; give one, or for Parquet several")
    of_stacks = view or process or thread or focus is not None or hide
    if format == "parquet":
        from forktail.sql import parquet

        if of_stacks or suppressions or not default_suppressions or begin_ns or end_ns:
            raise InputError("Parquet holds whole recordings; leave the choice of rows to a query")
        found = sources.opened(sources.find(roots), USUAL_PLACES, unwatched)
        return parquet.write(found, os.fspath(path), keep_secrets)
    if format == "ctf":
        from forktail.exports import ctf

        if view or thread or focus is not None or hide:
            raise InputError("CTF holds events, which are chosen only by process and time")
        return ctf.write(
            _opened(roots[0]), os.fspath(path), keep_secrets, process, begin_ns, end_ns
        )
    rules = gate.load_rules(_listed(suppressions), default_suppressions)
    with written_whole(path, private=keep_secrets) as file:
        if (
            format == "perfetto"
            and isinstance(roots[0], str)
            and not sources.is_recording(roots[0])
        ):
            from forktail.ctf import open_trace
            from forktail.exports.perfetto import write_trace

            if thread or focus is not None or hide:
                raise InputError("a plain CTF trace has only events, and no stacks to choose from")
            return write_trace(open_trace(roots[0]), file, begin_ns, end_ns, keep_secrets)
        source = formats.source(format, _opened(roots[0]).narrowed(focus, hide), keep_secrets)
        job = Job(source, view, process, begin_ns, end_ns, tuple(kinds), rules, thread=thread)
        return formats.write(format, job, file)


def diff(
    before: Readable,
    after: Readable,
    view: str | Iterable[str] = (),
    *,
    process: Selectors = None,
    suppressions: PathName | Iterable[PathName] = (),
    default_suppressions: bool = True,
) -> dict[str, Comparison]:
    """As `forktail diff`: by default, of every view that both have."""
    names, both = [view] if isinstance(view, str) else view, (_opened(before), _opened(after))
    rules = gate.load_rules(_listed(suppressions), default_suppressions)
    pairs = view_pairs(*both, names, process, rules)
    return {each.view: each for each in compare_all(*both, pairs)}


def diff_errors(
    before: Readable,
    after: Readable,
    *,
    process: Selectors = None,
    suppressions: PathName | Iterable[PathName] = (),
) -> ErrorChanges:
    """The errors that `forktail diff` shows as new, as gone, or as in both."""
    from forktail.analysis.error_diff import compare_errors

    rules = gate.load_rules(_listed(suppressions)).given
    return compare_errors(_opened(before), _opened(after), rules, process)


def query(sql: str, *recordings: Readable, parameters: Sequence[Any] = ()) -> Answer:
    """As `forktail query`. `parameters` are the values of each `?` in the statement."""
    from forktail.sql.query import answered

    with answered(sql, _listed(recordings or newest_recording()), parameters=parameters) as answer:
        answer.rows = list(answer.rows)
        return answer
