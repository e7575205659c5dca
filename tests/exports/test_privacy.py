"""A recording, and each copy of its content, is closed to others whatever the umask."""

import os
import subprocess

import pytest
from ctf import builder
from support.lab import FORKTAIL

from forktail.installation import COLLECTOR, native_file


def open_to_others(*folders):
    paths = [each for folder in folders for each in (folder, *folder.rglob("*"))]
    assert len(paths) > len(folders)
    return [each for each in paths if each.lstat().st_mode & 0o077]


@pytest.mark.parametrize("umask", [0, pytest.param(0o022, marks=pytest.mark.slow)])
def test_a_recording_its_cache_and_its_repaired_copy(lab, build, include, umask):
    program, cache = build("exports/service.c", include), lab.folder / "cache"
    lab.forktail("record", "-o", "run", "--", program, umask=umask, env={"XDG_CACHE_HOME": cache})
    lab.run(native_file(COLLECTOR), "-o", "collected", "--", program, umask=umask)
    lab.forktail("repair", "run", "-o", "copy", umask=umask)
    assert not open_to_others(cache, *(lab.folder / name for name in ("run", "collected", "copy")))


def test_a_recording_in_progress(lab):
    argv = [FORKTAIL, "record", "-q", "-o", "run", "--", "sh", "-c", "echo ready; read line"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, umask=0, **lab.options(**pipes)) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        assert (lab.folder / "run").stat().st_mode & 0o777 == 0o700


def test_the_copy_of_a_trace_that_only_its_files_or_its_parent_kept_private(lab):
    packets = builder.Packets()
    stream = packets.packet(0, [builder.tick(1)])
    builder.write(lab.folder / "trace" / "ust" / "uid", packets.metadata, s=stream)
    (lab.folder / "trace").chmod(0o755)
    assert lab.forktail("repair", "trace", "-o", "copy", umask=0o022).returncode == 0
    assert not open_to_others(lab.folder / "copy")


def test_the_rows_that_a_query_keeps_on_disk(service, tmp_path, monkeypatch):
    from forktail.sql.query import answered

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    old = os.umask(0)
    try:
        with answered("SELECT * FROM processes, events", [service]):
            assert not open_to_others(*tmp_path.iterdir())
    finally:
        os.umask(old)
