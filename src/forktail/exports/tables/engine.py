"""A DuckDB in memory, which fetches nothing and leaves no files behind."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from forktail.errors import InputError

Connection = duckdb.DuckDBPyConnection


@contextmanager
def connected() -> Iterator[tuple[Connection, str]]:
    """With a folder for scratch files."""
    with tempfile.TemporaryDirectory(prefix="forktail-sql-") as scratch:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,  # else a table may be one of our variables
            "temp_directory": os.path.join(scratch, "spill"),
        }
        try:
            with duckdb.connect(config=settings) as connection:
                connection.execute("SET enable_progress_bar = false")  # it prints on stdout
                try:
                    yield connection, scratch
                finally:
                    connection.interrupt()  # after Ctrl-C, closing would wait for the query
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise InputError(str(error).strip().removeprefix("Invalid Input Error: ")) from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # all that is left of a Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except OSError as error:
            if not os.fspath(error.filename or scratch).startswith(scratch):
                raise
            raise InputError(
                f"cannot keep rows in {os.path.dirname(scratch)}: {error.strerror}; "
                "set TMPDIR to a folder with more room"
            ) from None
