"""Runs a test that has one of the markers."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import pytest

from forktail.capture.values import parse_size
from forktail.errors import InputError
from forktail.limits.own_heap import NotRecordedError, record_call
from forktail.limits.verdict import Limits, complaint
from forktail.model.heap import LEAK_KINDS, LeakKind


def _size(limit: int | str) -> int:
    """pytest-memray's sizes have a space, as in "24 MB"."""
    return parse_size(str(limit).replace(" ", ""))


def _leak_limit(
    limit: int | str, *, kinds: Iterable[LeakKind] = LEAK_KINDS
) -> tuple[int, tuple[LeakKind, ...]]:
    chosen = tuple(kinds)
    if not chosen or not set(chosen) <= set(LEAK_KINDS):
        raise InputError(f"kinds must be a list of some of {', '.join(LEAK_KINDS)}")
    return _size(limit), chosen


def _read(memory: pytest.Mark | None, leaks: pytest.Mark | None) -> Limits:
    try:
        peak = _size(*memory.args, **memory.kwargs) if memory else None
        leaked, kinds = _leak_limit(*leaks.args, **leaks.kwargs) if leaks else (None, ())
        return Limits(peak, leaked, kinds)
    except TypeError:
        problem = 'it takes one size, such as "24M", and for leaks also kinds=[...]'
    except InputError as error:
        problem = str(error)
    pytest.fail(f"Bad forktail marker: {problem}", pytrace=False)


def _new_folder(config: pytest.Config) -> Path:
    """pytest has no public way to its temporary folder but a fixture."""
    factory: pytest.TempPathFactory | None = getattr(config, "_tmp_path_factory", None)
    return factory.mktemp("forktail") if factory else Path(tempfile.mkdtemp(prefix="forktail"))


def _run(test: Callable[[], None], limits: Limits, folder: Path) -> None:
    try:
        text = complaint(record_call(test, os.fspath(folder / "test")), limits)
    except NotRecordedError as error:
        text = f"The test's memory could not be measured: {error}"
    if text:
        pytest.fail(text, pytrace=False)
    shutil.rmtree(folder, ignore_errors=True)


def impose(item: pytest.Item, memory: pytest.Mark | None, leaks: pytest.Mark | None) -> None:
    """For the next call of `item.runtest`, so that no fixture and no other plugin is measured."""
    limits, test = _read(memory, leaks), item.runtest

    def run_once() -> None:
        vars(item)["runtest"] = test
        _run(test, limits, _new_folder(item.config))

    vars(item)["runtest"] = run_once
