import os
import pty
import subprocess
import sys

import pytest

from forktail import InputError
from forktail.output.files import written_whole


def test_a_failure_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), written_whole(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == ["out"] and path.read_text() == "old"


def test_a_link_and_a_mode_are_kept(tmp_path):
    (path := tmp_path / "out").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    with written_whole(link) as file:
        file.write(b"new")
        assert path.read_bytes() == b""
    assert link.is_symlink() and path.read_bytes() == b"new"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    with written_whole(path) as file:
        file.write(b"text")
    assert os.read(reader, 9) == b"text" and path.is_fifo()
    os.close(reader)


@pytest.mark.parametrize("name", ["missing/out", "."])
def test_an_error_names_the_path_that_was_asked_for(tmp_path, name):
    path = tmp_path / name
    with pytest.raises(InputError, match=f"cannot write {path}: "), written_whole(path):
        pass


@pytest.mark.parametrize(("seconds", "terminal"), [(0, True), (1, False), (1, True)])
def test_progress_is_for_long_work_on_a_terminal(seconds, terminal):
    code = (
        "import time; from forktail.cli.progress import Progress\n"
        f"with Progress('') as progress: progress('a\\x1b]0;b', 1, 4); time.sleep({seconds})"
    )
    reader, writer = pty.openpty() if terminal else os.pipe()
    env = os.environ | {"TERM": "xterm"}
    subprocess.run([sys.executable, "-c", code], stderr=writer, env=env, check=True)
    os.write(writer, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 1 << 16)
    os.close(reader), os.close(writer)
    if seconds and terminal:
        assert b" 25% " in shown and b"a\\x1b]0;b" in shown and shown.endswith(b"\r\x1b[Kend")
    else:
        assert shown == b"end"
