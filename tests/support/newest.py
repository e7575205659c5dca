"""The newest glibc and allocators, which .ci/fetch-testing unpacks into a folder."""

import os
import shutil
from pathlib import Path

import pytest


def root():
    path = Path(os.environ.get("DEBIAN_TESTING", "/nonexistent"))
    if not (path / "packages").exists():
        pytest.skip("missing tool: Debian's testing packages in DEBIAN_TESTING (.ci/fetch-testing)")
    return path


def copy_libraries(folder):
    """A checkout may be closed to the other users that tests run as."""
    (source,) = root().glob("usr/lib/*-linux-gnu")
    skipped = shutil.ignore_patterns("gconv", "*.a")
    return shutil.copytree(source, folder / "lib", symlinks=True, ignore=skipped)


def linking(libraries):
    """An RPATH, unlike a RUNPATH, also serves the libraries that the program loads."""
    (loader,) = libraries.glob("ld-linux*.so.*")
    rpath = f"--disable-new-dtags,-rpath={libraries}"
    return [f"-Wl,--dynamic-linker={loader},{rpath},--allow-shlib-undefined"]
