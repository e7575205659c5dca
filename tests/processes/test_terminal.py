"""Job control, with an interactive bash on a real terminal."""

import os
import re
import select
import subprocess

import pytest
from processes.tools import ending, state
from support.lab import FORKTAIL, need, wait_until

import forktail

RECORD = f"{FORKTAIL} record -q -o out --"
CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"
PROMPT = "outer> "


class Terminal:
    def __init__(self, fd):
        self._fd = fd
        self._unread = ""

    def expect(self, pattern):
        while not (match := re.search(pattern, self._unread)):
            assert select.select([self._fd], [], [], 20)[0], f"no {pattern!r} in {self._unread!r}"
            self._unread += os.read(self._fd, 4096).decode()
        self._unread = self._unread[match.end() :]
        return match

    def type(self, keys, then):
        os.write(self._fd, keys.encode())
        return self.expect(then)

    def status(self):
        """Of the job that is about to end."""
        self.expect(PROMPT)
        return int(self.type("echo status=$?\n", rf"status=(\d+)\s+{PROMPT}")[1])


@pytest.fixture
def terminal(lab):
    need("bash")
    ours, theirs = os.openpty()
    options = lab.options({"PS1": PROMPT, "TERM": "dumb", "HISTFILE": ""})
    shell = subprocess.Popen(
        ["bash", "--norc", "--noediting", "-ib"], preexec_fn=lambda: os.login_tty(theirs), **options
    )
    os.close(theirs)
    terminal = Terminal(ours)
    terminal.expect(PROMPT)
    yield terminal
    os.close(ours)  # the hangup ends the shell and its jobs
    shell.wait()


def start_reader(terminal, suffix=""):
    """A program that answers each line in capitals. Returns its pid."""
    program = r"sh -c 'echo pid=$$; exec sed -u s/.*/\\U\&/'"
    return int(terminal.type(f"{RECORD} {program}{suffix}\n", r"pid=(\d+)")[1])


def test_an_interactive_program_and_ctrl_c(lab, terminal):
    start_reader(terminal)
    terminal.type("hello\n", "HELLO")
    terminal.type(CTRL_C, "")

    assert terminal.status() == 130
    recording = forktail.open(lab.folder / "out")
    assert (recording.ended_by, ending(recording.tree()[-1])) == ("ended", "signal 2")


def test_ctrl_z_bg_and_fg(terminal):
    pid = start_reader(terminal)
    for word in ("one", "two"):
        terminal.type(f"{word}\n", word.upper())
        terminal.type(CTRL_Z, rf"(?s)Stopped.*{PROMPT}")
        assert state(pid) == "T"
        terminal.type("bg\n", "Stopped")  # again, as it reads the terminal
        terminal.type("fg\n", "record")
        wait_until(lambda: state(pid) == "S")
    terminal.type("three\n", "THREE")
    terminal.type(CTRL_D, "")

    assert terminal.status() == 0


def test_a_program_that_stops_itself(terminal, program):
    script = "end signal 19 say first end signal 20 say second end exit 3"
    terminal.type(f"{RECORD} {program} {script}\n", rf"(?s)Stopped.*{PROMPT}")
    terminal.type("fg\n", rf"(?s)\nfirst.*Stopped.*{PROMPT}")
    terminal.type("fg\n", r"\nsecond")

    assert terminal.status() == 3


def test_a_nested_interactive_shell(lab, terminal):
    terminal.type(f"PS1=in'ner> ' {RECORD} bash --norc --noediting -i\n", "inner> ")
    terminal.type("sed -u s/a/b/\na1\n", "b1")
    terminal.type(CTRL_Z, "(?s)Stopped.*inner> ")
    terminal.type("fg\na2\n", "b2")
    terminal.type(CTRL_C, "inner> ")
    terminal.type("suspend\n", f"(?s)Stopped.*{PROMPT}")
    terminal.type("fg\n", "inner> ")
    terminal.type("exit 3\n", "")

    assert terminal.status() == 3
    assert [ending(p) for p in forktail.open(lab.folder / "out").tree("sed")] == ["signal 2"]


def test_ctrl_c_ends_a_loop_of_recordings(terminal):
    loop = f"for n in 1 2; do {FORKTAIL} record -q -- sh -c 'echo run=$0; exec cat' $n; done"
    terminal.type(f"{loop}\n", "run=1")

    assert terminal.type(CTRL_C, f"run=2|{PROMPT}")[0] == PROMPT
