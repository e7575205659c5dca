"""`forktail live`, in a real terminal."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest
from processes.tools import children
from support.lab import FORKTAIL, need, wait_until
from support.new_view import add_large_view
from support.stories import stories

pytestmark = pytest.mark.slow


class Terminal:
    """A tmux server of its own, with one pane, in which a shell waits after the command."""

    def __init__(self, lab):
        self._lab = lab

    def tmux(self, *arguments):
        socket = self._lab.folder / "tmux"
        return self._lab.run("tmux", "-u", "-S", socket, "-f", "/dev/null", *arguments).stdout

    def open(self, *arguments, size=(110, 30)):
        command = shlex.join([FORKTAIL, "live", *map(str, arguments)])
        farewell = 's=$?; [ "$(stty -g)" = "$was" ] && echo left with $s; read _'
        script = f"was=$(stty -g); {command}; {farewell}"
        self.tmux("new", "-d", "-x", size[0], "-y", size[1], "sh", "-c", script)

    def expect(self, pattern, *keys):
        """Presses the keys, and returns the screen once it shows the pattern."""
        for key in keys:
            self.tmux("send-keys", key)
        deadline = time.monotonic() + 30
        while not re.search(pattern, screen := self.tmux("capture-pane", "-p"), re.DOTALL):
            assert time.monotonic() < deadline, f"no {pattern!r} in\n{screen}"
            time.sleep(0.1)
        return screen

    def ask(self, variable):
        return self.tmux("display", "-p", f"#{{{variable}}}").strip()

    def expect_exit(self, status, *keys):
        """The shell gives the status only if the terminal's settings are as they were."""
        screen = self.expect(f"left with {status}", *keys)
        assert self.ask("alternate_on") == "0"
        return screen


@pytest.fixture
def terminal(lab):
    need("tmux")
    terminal = Terminal(lab)
    yield terminal
    terminal.tmux("kill-server")


def test_it_follows_sorts_drills_down_and_says_when_the_recording_ends(start, terminal):
    stepper = start()
    terminal.open(stepper.path)
    terminal.expect(r"recording, .*heap .*RSS .*CPU .*p1 .* running +stepper")

    terminal.expect(r"Only p1.*1,001 B .* keep_early", "Enter")
    stepper.tell("late 300", "late 300", "late 300")
    terminal.expect(r"1,001 B [^\n]* keep_early.*900 B [^\n]* keep_late")
    terminal.expect(r"▲LIVE.*keep_late.*keep_early", "r")
    terminal.expect(r"▼ALLOCATIONS[^\n]*\n[^\n]* 3 [^\n]*keep_late", "s", "s")
    terminal.expect(r"900 B live in p1.*keep_late .*= malloc\(size\);.*main", "Enter")

    terminal.expect("Sort", "Escape")
    stepper.tell("spin 200")
    terminal.expect(r"% +spin  stepper", "4")
    terminal.expect("Quit. The recording goes on", "?")
    stepper.finish()
    terminal.expect("the recording has ended: exit status 0", "Escape")
    terminal.expect_exit(0, "q")


def test_without_a_terminal_it_says_what_to_run_instead(lab):
    done = lab.forktail("live")
    assert done.returncode == 2 and "needs a terminal" in done.stderr and "report" in done.stderr


def test_the_programs_text_is_neither_escapes_nor_markup(start, terminal):
    stepper = start(arguments=["[/]", "[bold]x", "\x1b]2;taken\x07"])
    stepper.tell("name [red]\x1b[2J[/b]ab")
    terminal.open(stepper.path, size=(200, 30))

    shown = re.escape(r"[[red]\x1b[2J[/b]ab] stepper '[/]' '[bold]x' '\x1b]2;taken\x07'")
    terminal.expect(rf"running +{shown}")
    terminal.expect(rf"Only p1 \(pid \d+\): {shown}.*keep_early", "Enter")
    terminal.expect(rf"live in p1 \(pid \d+\): {shown}", "Enter")
    assert terminal.ask("pane_title") != "taken"


def test_a_leak_rises_to_the_top_of_growth(lab, build, terminal):
    command = lab.argv(FORKTAIL, "record", "-q", "--heap", "-o", "rec", "--")
    with subprocess.Popen([*command, build("growth/service.c"), "8", "leak"], **lab.options()):
        wait_until((lab.folder / "rec/control").exists)
        terminal.open()
        terminal.expect("1 Processes")
        terminal.expect("This was not recorded; record with --cpu", "4")
        terminal.expect(r"SITE\s+growing +\+4,\d+ B/s [^\n]* remember_session", "3")
        terminal.expect(r"growing \+4,\d+ B/s.*malloc\(LEAK_BYTES\)", "Enter")


def test_a_long_table_is_scrolled_and_clicked(lab, build, terminal):
    run = lab.record(build("commands/leaks.c"), "workers")
    tree = run.recording.tree()
    last_fork = [each.id for each in tree if each.origin == "fork"][-1]
    (last,) = (each.id for each in tree if each.parent == last_fork)
    terminal.open(run.path, size=(100, 20))
    rows = terminal.expect(r"\np1 ").splitlines()
    heading = next(number for number, row in enumerate(rows, 1) if "COMMAND" in row)

    def click(x, y):
        terminal.tmux("send-keys", "-l", f"\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m")

    click(13, heading)
    terminal.expect("▼PID")
    click(2, heading)
    terminal.expect("▼ID")
    assert f"\n{last} " not in terminal.expect(r"\np1 ")
    terminal.expect(f"\n{last} ", "End")
    terminal.expect(f"Only {last} .*lose_one", "Enter")


def test_a_frozen_view_stands_still_and_quitting_leaves_the_recording_alone(lab, start, terminal):
    stepper = start("--heap")
    terminal.open(stepper.path)
    terminal.expect("1 Processes")
    terminal.expect("frozen.*keep_early", "2", "Space")
    stepper.tell("late 700")
    time.sleep(2)
    assert "keep_late" not in terminal.expect("frozen")
    terminal.expect("recording, .*keep_late", "Space")
    terminal.expect("still running, and has not been scanned", "g")

    terminal.expect_exit(0, "C-c")
    assert lab.json("tree", stepper.path)["in_progress"]


def test_a_tiny_terminal_a_resize_and_a_signal(start, terminal):
    stepper = start()
    terminal.open(stepper.path, size=(30, 8))
    terminal.expect(r"^[^\n]*\nheap [^\n]*\nRSS [^\n]*\nCPU [^\n]*\n\n[^\n]*Heap[^\n]*\n.ID ")
    stepper.finish()
    terminal.tmux("send-keys", "2", "3", "4", "s", "End", "2")
    terminal.tmux("resize-window", "-x", 120, "-y", 30)
    terminal.expect(r"has ended.*keep_early at stepper.c:\d+ < main")

    os.kill(*children(int(terminal.ask("pane_pid"))), signal.SIGTERM)
    terminal.expect_exit(0)


def test_a_recording_that_is_removed_is_an_error_on_a_restored_terminal(start, terminal):
    stepper = start("--heap")
    terminal.open(stepper.path)
    terminal.expect("recording, ")
    shutil.rmtree(stepper.path)
    assert "forktail: cannot go on reading" in terminal.expect_exit(2)


def test_a_new_view_is_one_new_file(lab, start, terminal):
    stepper = start()
    add_large_view(lab)
    terminal.open(stepper.path)
    terminal.expect("5 Large blocks")
    screen = terminal.expect(r"1,001 B +1,001 B +keep_early", "5")
    assert "keep_late" not in screen
    stepper.tell("late 3000")
    terminal.expect(r"3,000 B +3,000 B +keep_late")


def test_it_counts_errors_as_they_come_and_shows_them(lab, build, terminal):
    script = f"read _; {stories(build)} null; read _"
    argv = lab.argv(FORKTAIL, "record", "-q", "--heap", "-o", "run", "--", "sh", "-c", script)
    with subprocess.Popen(argv, **lab.options(stdin=subprocess.PIPE)) as recorder:
        wait_until((lab.folder / "run" / "control").exists)
        terminal.open(lab.folder / "run")
        assert "error" not in terminal.expect("recording, ").partition("recording, ")[2][:40]
        print(file=recorder.stdin, flush=True)
        terminal.expect(r"1 error \(e\)")
        terminal.expect(r"null pointer.*nowhere\[6\] = 1;", "e")


def test_a_python_process_is_shown_by_its_lines(lab, terminal):
    script = lab.folder / "hoard.py"
    script.write_text("def hoard():\n    return bytes(9 << 20)\nkept = hoard()\ninput()\n")
    command = lab.argv(FORKTAIL, "record", "-q", "--heap", "-o", "rec", "--", sys.executable)
    with subprocess.Popen([*command, script], **lab.options(stdin=subprocess.PIPE)):
        wait_until((lab.folder / "rec/control").exists)
        terminal.open()
        terminal.expect(r"p1 .* running")
        terminal.expect(r"9\.0 MiB [^\n]* hoard", "Enter")
        terminal.expect(r"hoard\.py:2.*return bytes\(9 << 20\).*<module>", "Enter")
