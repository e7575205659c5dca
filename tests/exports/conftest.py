import os
import subprocess

import pytest
from exports import readers
from support.lab import FORKTAIL, Lab

import forktail


@pytest.fixture(scope="session")
def include():
    return subprocess.check_output([FORKTAIL, "cflags"], text=True).strip()


@pytest.fixture(scope="session")
def studio(workshop):
    """Holds the recordings that these tests share, and must not change."""
    (folder := workshop / "exports").mkdir()
    return Lab(folder, [], os.environ["XDG_CACHE_HOME"])


@pytest.fixture(scope="session")
def service(studio, build, include):
    program = build("exports/service.c", include)
    parts = {"heap": True, "cpu": True, "off_cpu": True, "trace": True}
    return forktail.record([program], output=studio.folder / "service", **parts)


@pytest.fixture(scope="session")
def later(studio, build, include):
    program = build("exports/service.c", include, "-DLATER", name="service-2")
    return forktail.record([program], output=studio.folder / "later", heap=True)


@pytest.fixture(scope="session")
def reported(studio, service):
    totals = readers.reported(studio, service.path)
    assert all(totals.values()) and totals["leaks"] == 6000
    return totals
