"""A DuckDB in memory, which fetches nothing and leaves no files behind."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

import duckdb

from forktail.errors import InputError

Connection = duckdb.DuckDBPyConnection
Value = TypeVar("Value")

_NOTICE_S = 0.1  # a signal that reached another thread does not end a wait


def interruptible(connection: Connection, call: Callable[[], Value]) -> Value:
    """On the main thread, DuckDB may not notice Ctrl-C until a statement has ended."""
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(call)
        try:
            while not wait([work], _NOTICE_S).done:
                pass
        finally:
            while not work.done():
                connection.interrupt()
                wait([work], _NOTICE_S)
        return work.result()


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
                yield connection, scratch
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
