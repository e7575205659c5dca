"""The tables as Parquet, in Hive's layout: TABLE/host=HOST/recording=NAME/rows.parquet."""

from __future__ import annotations

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import partial
from glob import escape, glob

from forktail.errors import InputError
from forktail.masking.mask import Mask, mask_notes
from forktail.model.gaps import Gap
from forktail.output.exported import Exported
from forktail.output.files import draft_beside, explained
from forktail.output.sources import Source, State, caveats
from forktail.sql.engine import Connection, connected, interruptible
from forktail.sql.schema import KEYS, TABLES, quote_name, quote_text
from forktail.sql.staging import Staging
from forktail.sql.view_tables import VIEW_TABLES
from forktail.wording.gaps import gap_notes
from forktail.wording.numbers import counted

_FILE = "rows.parquet"
_ADDED = {name: [table.added] for name, (table, _) in VIEW_TABLES.items() if table.added} | {
    "memory": ["private_bytes", "shared_bytes", "file_bytes"]
}
"""By table, the columns that the exports of earlier releases lack."""
# Spark undoes %XX a character at a time, so letters beyond ASCII must stay as they are.
_SPECIAL = re.compile(r"[^\w.+,@\x80-\U0010ffff-]", re.ASCII)


def _partition(table: str, source: Source) -> str:
    host, name = (
        _SPECIAL.sub(lambda c: f"%{ord(c[0]):02X}", x) for x in (source.host, source.name)
    )
    return os.path.join(table, f"host={host}", f"recording={name}", _FILE)


def is_export(path: str) -> bool:
    with suppress(OSError):
        return any(
            name.startswith("host=") for name in os.listdir(os.path.join(path, "recordings"))
        )
    return False


def lacks(folder: str, table: str) -> bool:
    """Whether any of its recordings was exported by a release that had no such table."""

    def partitions(name: str) -> set[str]:
        return set(glob(os.path.join("*", "*", _FILE), root_dir=os.path.join(folder, name)))

    return not partitions("recordings") <= partitions(table)


def select(folder: str, table: str) -> str:
    """The statement that reads a table back."""
    files = quote_text(os.path.join(escape(os.path.abspath(folder)), table, "*", "*", _FILE))
    columns = ", ".join(
        f"CAST({quote_name(name)} AS {type}) AS {quote_name(name)}"
        for name, type in (KEYS | TABLES[table].columns).items()
    )
    types = ", ".join(f"{name}: {type}" for name, type in KEYS.items())
    if table not in _ADDED:
        return f"SELECT {columns} FROM read_parquet({files}, hive_types = {{{types}}})"
    rows = f"FROM read_parquet({files}, hive_types = {{{types}}}, union_by_name = true)"
    added = f"SELECT {', '.join(f'NULL AS {name}' for name in _ADDED[table])} WHERE false"
    return f"SELECT {columns} FROM ({rows} UNION ALL BY NAME {added})"


def _refuse_namesake(connection: Connection, output: str, source: Source) -> None:
    path = os.path.join(output, _partition("recordings", source))
    if not os.path.exists(path):
        return
    old = connection.execute("SELECT uuid, path FROM read_parquet(?)", [escape(path)]).fetchone()
    if old and old[0] not in (None, source.uuid):
        raise InputError(
            f"{output} already holds another recording called {source.name} from {source.host} "
            f"({old[1]}); rename the folder {source.path}, or give another -o"
        )


def _write_tables(
    connection: Connection, staging: Staging, draft: str, source: Source
) -> Counter[str]:
    """Empty ones too: a reader needs some file to learn the columns from."""
    counts: Counter[str] = Counter()
    for statement in staging.code_places():
        connection.execute(statement)
    for name, table in TABLES.items():
        path = os.path.join(draft, _partition(name, source))
        os.makedirs(os.path.dirname(path))
        columns = ", ".join(
            f"{quote_name(column)}{'::VARCHAR' * (type == 'JSON')} AS {quote_name(column)}"
            for column, type in table.columns.items()
        )
        rows = f"SELECT {columns} FROM ({staging.select(name)})"
        copy = f"COPY ({rows}) TO {quote_text(path)} (FORMAT parquet, COMPRESSION zstd)"
        done = interruptible(connection, partial(connection.execute, copy)).fetchone()
        counts[name] = done[0] if done else 0
    return counts


def _close_to_others(draft: str) -> None:
    """DuckDB makes its files by the umask, and they may be moved to a folder that is open."""
    for folder, _, names in os.walk(draft):
        os.chmod(folder, 0o700)
        for name in names:
            os.chmod(os.path.join(folder, name), 0o600)


def _merge(draft: str, output: str, files: list[str], folder_mode: int) -> None:
    """Moves the files into an export that exists, and takes it all back if one cannot be."""
    with ExitStack() as undo:
        for number, name in enumerate(files):
            target = os.path.join(output, name)
            for folder in (
                os.path.dirname(name[: found.end()]) for found in re.finditer("/", name)
            ):
                with suppress(FileExistsError):
                    os.mkdir(made := os.path.join(output, folder), folder_mode)
                    undo.callback(os.rmdir, made)
            if os.path.exists(target):
                os.rename(target, old := os.path.join(draft, f"old-{number}"))
                undo.callback(os.rename, old, target)
            os.rename(os.path.join(draft, name), target)
            undo.callback(os.unlink, target)
        undo.pop_all()


def write(sources: Iterable[Source], output: str, keep_secrets: bool) -> Exported:
    """Adds to an export that is there already. A recording that it has is written again."""
    folder_mode = 0o700 if keep_secrets else 0o777
    exists = os.path.exists(output)
    if exists and not (os.path.isdir(output) and (is_export(output) or not os.listdir(output))):
        raise InputError(f"{output} exists, and is not a Parquet export; give a new folder with -o")
    target = os.path.realpath(output)
    draft = draft_beside(os.path.join(target, "export") if exists else target)
    counts: Counter[str] = Counter()
    files: list[str] = []
    gaps: list[Gap] = []
    empty: list[str] = []
    states: list[State] = []
    masked: set[str] = set()
    try:
        with explained(output):
            os.mkdir(draft, folder_mode)
        with connected() as (connection, scratch):
            # With no idea of a file's rows, it would turn our joins round and hash the large side.
            connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            for source in (each.masked(Mask(keep_secrets)) for each in sources):
                if source.failure and os.path.exists(
                    os.path.join(target, _partition("gaps", source))
                ):
                    gaps.append(source.failure)  # what was exported of it earlier is better
                    continue
                _refuse_namesake(connection, output, source)
                staging = Staging(scratch, lambda _: True)
                empty = staging.add(source)
                with explained(output):
                    counts.update(_write_tables(connection, staging, draft, source))
                files += [_partition(name, source) for name in reversed(TABLES)]
                gaps += source.gaps()
                states.append(source.state)
                masked |= source.mask.masked
        with explained(output):
            if keep_secrets:
                _close_to_others(draft)
            _merge(draft, target, files, folder_mode) if exists else os.rename(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)

    is_empty = not any(counts[name] for name in (*VIEW_TABLES, "events"))
    notes = caveats(states, counts["memory"] > 0) + empty * is_empty + gap_notes(gaps)
    summary = f"{counted(counts['recordings'], 'recording')}, {counted(counts.total(), 'row')}"
    return Exported(summary, dict(counts), mask_notes(len(masked)) + notes, gaps, len(masked))
