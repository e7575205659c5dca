"""Sharing a binary among processes changes no answer."""

import os
import shutil
import sys

import pytest
from symbols.samples import MAIN_C, build, symbol_ranges

from forktail.symbols import resolve, workers


@pytest.fixture
def spread(tmp_path, cache_folder, monkeypatch):
    """Looks up addresses on many pages. Also gives the shares that this process read itself."""
    sample = build(tmp_path, "-falign-functions=4096", source=MAIN_C)
    addresses = [at for span in symbol_ranges(sample.path).values() for at in span]
    alone, read_rows = resolve(sample.binary, addresses), workers.read_rows
    shutil.rmtree(cache_folder)
    monkeypatch.setattr(workers, "PAGES_PER_SHARE", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3))

    def look_up():
        own = []
        monkeypatch.setattr(workers, "read_rows", lambda *it: own.append(it) or read_rows(*it))
        assert alone.has_lines and resolve(sample.binary, addresses) == alone
        return len(own)

    return look_up


def test_others_read_their_shares(spread):
    assert spread() == 1


@pytest.mark.parametrize("python", ["/no/such/python", shutil.which("false")])
def test_the_share_of_one_that_fails_is_read_here(spread, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    assert spread() == 3
