"""record --ssh and stacks --ssh, against a real sshd."""

import json
import os
import pty
import resource
import select
import shutil
import signal
import socket
import subprocess

import pytest
from devices.board import DROPBEAR
from exports.test_guides import check_guide
from processes.tools import state
from relay.tools import assert_whole, gap_codes, paste, ticks
from support.kits import install_kit
from support.lab import FORKTAIL, need, wait_until
from support.stories import stories

import forktail

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def tell(process, line):
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline() == "ok\n"


def lost(path, **options):
    leaks = forktail.open(path, **options).leaks(kinds=["lost"])
    return [(leak.bytes, leak.stack[0].function) for leak in leaks]


def test_one_command_one_login_and_names_from_the_devices_own_files(lab, board, device):
    program, logins = board.put(device()), board.log.count("Accepted")
    orders = "leak\ntick 200000\nspin 100\n"
    path, done = board.record(lab, "--fail-on-leak", "--", program, input=orders)
    assert (done.returncode, done.stdout) == (23, "ok\n" * 3), done.stderr
    assert "lose_block" in done.stderr
    assert board.log.count("Accepted") == logins + 1
    assert lost(path) == [(1234, "lose_block")]
    assert list(ticks(path)) == list(range(200_000))
    assert set(gap_codes(path)) <= {"stripped"}  # as the loader may be
    assert "spin" in {f.function for h in forktail.open(path).hotspots() for f in h.stack}
    wait_until(board.is_tidy)


def test_a_crash_there_fails_the_gate_here(lab, board, build):
    _, done = board.record(lab, "--fail-on-error", "--", board.put(stories(build)), "null")
    assert done.returncode == 25 and "null pointer" in done.stderr, done.stderr


def test_a_selector_that_matches_nothing(lab, board):
    _, done = board.record(lab, "--fail-on-leak", "--only=sh", "--only=edns", "--", "sh", "-c", ":")
    assert (done.returncode, "--only edns" in done.stderr) == (24, True), done.stderr


def test_with_dropbear(lab, board, new_board, device):
    need("dropbear")
    other = new_board(server=DROPBEAR)
    script = f"{other.put(device())}; exit 3"
    path, done = other.record(lab, "sh", "-c", script, input="leak\ntick 200000\n")
    assert (done.returncode, done.stdout) == (3, "ok\nok\n"), done.stderr
    assert (1234, "lose_block") in lost(path) and len(ticks(path)) == 200_000
    wait_until(other.is_tidy)


def test_the_kit_is_copied_once(lab, board):
    def kit_files():
        assert board.record(lab, "-q", "true")[1].returncode == 0
        return {p.name: (p.stat().st_ino, p.stat().st_mtime_ns) for p in board.tmp.glob("*kit*/*")}

    first = kit_files()
    assert sorted(first) == ["forktail-agent.so", "forktail-collect"] and kit_files() == first


def test_a_stripped_program_is_named_by_a_debug_folder_now_or_later(lab, board, device):
    (debug := lab.folder / "debug").mkdir()
    shutil.copy(device("-DSTRIPPED"), debug / "any-name")
    subprocess.run(["strip", "-o", lab.folder / "bare", debug / "any-name"], check=True)
    program = board.put(lab.folder / "bare")
    path, done = board.record(lab, "--heap", program, input="leak\n")
    assert "/mnt/bare (build id " in done.stderr and lost(path) == [(1234, None)]
    assert lost(path, debug_dirs=debug) == [(1234, "lose_block")]
    _, done = board.record(lab, "--heap", "--debug-dir", debug, program, input="leak\n")
    assert "lose_block" in done.stderr and "build id" not in done.stderr


def test_streams_arguments_and_status(lab, board):
    words = [
        "",
        "a b",
        "it's",
        '"$HOME" `id` \\',
        "two\nlines",
        "*",
        "-o",
        "--",
        "é",
        "\udcff\udc81",
    ]
    script = 'printf "[%s]" "$@"; cat; echo said >&2; ls /proc/$$/fd; exit 255'
    data = bytes(range(256)) * 4096 + b"\n~.\n"
    _, done = board.record(lab, "-q", "sh", "-c", script, "sh", *words, input=data, text=False)
    printed = os.fsencode("".join(f"[{word}]" for word in words))
    assert done.stdout == printed + data + b"0\n1\n2\n"
    assert (done.returncode, done.stderr) == (255, b"said\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program_once(lab, board, number):
    script = 'trap "echo got; n=1" INT TERM; echo ready; while [ ! "$n" ]; do sleep 0.1; done'
    path, process = board.start(lab, "--heap", "-q", "sh", "-c", f"{script}; sleep 0.5; exit 7")
    assert process.stdout.readline() == "ready\n"
    os.killpg(process.pid, number)
    assert (process.stdout.read(), process.wait()) == ("got\n", 7)
    assert forktail.open(path).status == 7


def test_on_a_terminal_the_program_has_one_and_ctrl_c_is_its_own(lab, board):
    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([terminal], [], [], 30)[0], seen
            try:
                seen += os.read(terminal, 4096)
            except OSError:
                pytest.fail(f"it ended after {seen!r}")
        return seen

    script = '[ -t 0 ] && [ -t 1 ] && echo name?; read name; echo "hello $name"; read never'
    argv = [
        FORKTAIL,
        "record",
        *board.flags,
        "--heap",
        "-o",
        str(lab.new_path()),
        "sh",
        "-c",
        script,
    ]
    pid, terminal = pty.fork()
    if not pid:
        os.execve(FORKTAIL, argv, lab.env)
    read_until(b"name?")
    os.write(terminal, b"you\r")
    read_until(b"hello you")
    os.write(terminal, b"\3")
    assert b"Peak heap" in read_until(b"Peak heap")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    os.close(terminal)


@pytest.mark.parametrize("end", ["cut", "killed"])
def test_a_dropped_connection_leaves_the_rest_on_the_device_to_be_fetched(lab, board, device, end):
    script = f"echo $$; {board.put(device())}; exec sleep 60"
    path, process = board.start(lab, "--trace", "*", "sh", "-c", script)
    pid = int(process.stdout.readline())
    tell(process, "tick 1000")
    wait_until(lambda: len(ticks(path)) == 1000)
    if end == "cut":
        board.cut_connections()
        assert process.wait() == 255
        said = process.stderr.read()
        assert f"{path} has what came until then" in said
    else:
        process.kill()
        process.wait()
    assert "cut-short" in gap_codes(path) and len(ticks(path)) == 1000
    (kept,) = board.tmp.glob("forktail-run-*/recording")
    wait_until(lambda: not state(pid) and os.listdir(kept) == ["unsent"] and is_unlocked(kept))
    if end == "cut":
        done = paste(lab, said)
    else:
        there = f"/tmp/{kept.relative_to(board.tmp)}"
        done = lab.forktail("resume", there, *board.flags, "--into", path)
    assert done.returncode == 0 and "cut-short" not in gap_codes(path), done.stderr
    assert board.is_tidy()


def is_unlocked(kept):
    return not subprocess.run(["flock", "-n", kept / "unsent", "true"]).returncode


def test_the_rest_is_fetched_after_the_disk_here_has_filled(lab, board, device):
    assert board.record(lab, "-q", "true")[1].returncode == 0  # which builds the kit
    path, process = board.start(lab, "--heap", "--trace", "*", board.put(device()))
    tell(process, "tick 1000")
    wait_until(lambda: len(ticks(path)) == 1000)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
    said = process.communicate("tick 99000\nleak\n")[1]
    assert process.returncode == 0 and "cut-short" in gap_codes(path), said
    # Whether the part that came has a stack, and so brought the program with it, is up to timing.
    shutil.rmtree(path / "binaries", ignore_errors=True)

    assert paste(lab, said).returncode == 0 and board.is_tidy()
    assert_whole(path, 100_000)
    assert lost(path) == [(1234, "lose_block")]


def test_a_recording_that_cannot_be_written_here_stays_on_the_device(lab, board, device):
    program = board.put(device())
    assert board.record(lab, "-q", "true")[1].returncode == 0  # which builds the kit
    record = [FORKTAIL, "record", *board.flags, "--relay-timeout=2", "--trace=*", program]
    done = lab.run("sh", "-c", 'ulimit -f 1; exec "$@"', "sh", *record, input="tick 1000\n")
    assert done.returncode == 125 and "File too large" in done.stderr, done.stderr
    (kept,) = board.tmp.glob("forktail-run-*/recording")
    try:
        assert f"is in /tmp/{kept.relative_to(board.tmp)} instead, on the device" in done.stderr
        assert list(ticks(kept)) == list(range(1000))
    finally:
        shutil.rmtree(kept.parent)


def test_it_is_controlled_from_here_and_the_command_outlives_it(lab, board, device):
    path, process = board.start(lab, "--trace", "*", board.put(device()))
    tell(process, "tick 10")
    wait_until(lambda: (path / "control").exists())
    assert lab.forktail("control", path, "stop").returncode == 0
    assert "forktail: /mnt/device" in process.stderr.readline()
    tell(process, "tick 10")
    process.stdin.close()
    assert process.wait() == 0 and len(ticks(path)) == 10


@pytest.fixture
def running(board, device):
    """A process on the device that waits for orders, and its pid."""
    command = [*board.ssh, "board", f"echo $$; exec {board.put(device())}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        pid = process.stdout.readline().strip()
        tell(process, "tick 0")
        yield process, pid


def test_an_attach_ends_at_ctrl_c_and_the_process_runs_on(lab, board, running):
    program, pid = running
    path, process = board.start(lab, "-p", pid, "--heap", "--cpu")
    wait_until(lambda: (path / "trace").exists())
    tell(program, "leak")
    tell(program, "spin 200")
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 0 and "spin" in process.stderr.read()
    assert sum(site.live_bytes for site in forktail.open(path).heap()) == 1234
    tell(program, "tick 0")


def test_stacks(lab, board, running):
    env = {"FORKTAIL_SSH": " ".join(board.ssh)}
    done = lab.forktail("stacks", "--ssh", "board", "--json", running[1], env=env)
    (thread,) = json.loads(done.stdout)["threads"]
    assert "main" in [frame["function"] for frame in thread["stack"]] and done.returncode == 0
    done = lab.forktail("stacks", *board.flags, "99999999")
    assert done.returncode == 2 and "board: there is no process 99999999" in done.stderr


def test_a_deadlock_is_named_from_the_devices_own_files(lab, board, build):
    program = board.put(build("cpu/waiters.c"))
    command = [*board.ssh, "board", f"{program} plain & echo $!; read line; kill $!"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        pid = min(process.stdout.readline().strip() for _ in range(3))  # the others say "ready"

        def look():
            document = lab.json("stacks", *board.flags, pid)
            return document if document["deadlocks"] else None

        document = wait_until(look)
    a, b = (each["tid"] for each in document["threads"])
    waits = [
        (each["waits_for"]["name"], each["waits_for"]["owner"]) for each in document["threads"]
    ]
    assert (waits, document["deadlocks"]) == ([("right", b), ("left", a)], [[a, b]])


def test_from_python(lab, board, device, running, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(board.cache))
    there = {"ssh": "board", "ssh_command": " ".join(board.ssh)}
    command = ["sh", "-c", "echo leak | /mnt/device; exit 3"]
    recording = forktail.record(command, cpu=False, output=lab.new_path(), **there)
    assert (recording.status, recording.recorded) == (3, ("heap", "trace"))
    assert (1234, "lose_block") in lost(recording.path)
    assert len(forktail.stacks(int(running[1]), **there).threads()) == 1


def test_the_kit_is_picked_by_the_program(lab, board, device, build):
    build.need(compiler="musl-gcc")
    install_kit(f"{os.uname().machine}-musl", board.cache)
    program = board.put(device(compiler="musl-gcc", name="on-musl"))
    path, done = board.record(lab, "--heap", program, input="leak\n")
    assert lost(path) == [(1234, "lose_block")] and "building" not in done.stderr
    # BusyBox is linked with glibc here, and must run unchanged under musl's kit.
    (collector,) = (
        f"/tmp/{agent.parent.name}/forktail-collect"
        for agent in board.tmp.glob("*kit*/*.so")
        if b"GLIBC_2." not in agent.read_bytes()
    )
    done = lab.run(*board.ssh, "board", f"{collector} -q --heap -o /tmp/mixed echo unharmed")
    assert (done.stdout, done.stderr) == ("unharmed\n", "")


def test_a_place_that_is_noexec_or_another_users_is_passed_over(lab, board, new_board):
    board.record(lab, "-q", "true")
    other = new_board(extra="mount -o remount,bind,noexec /tmp")
    for folder in board.tmp.glob("*kit*"):
        (other.var / folder.name).mkdir()
        os.chown(other.var / folder.name, 65534, 65534)
    path, done = other.record(lab, "--heap", "-q", "sh", "-c", "exit 0")
    assert done.returncode == 0 and forktail.open(path).heap()
    assert not list(other.tmp.glob("*kit*")) and not list(other.var.glob("*kit*/*"))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["nothing-like-it"], 127, "nothing-like-it: command not found"),
        (["/mnt/key"], 126, "/mnt/key: cannot be run"),
        (["-p", "99999999"], 125, "there is no process 99999999"),
        (["--trace", "kernel:sched:*", "true"], 125, "need Python"),
        (["--background", "true"], 125, "run forktail-collect on the device"),
        (["--ssh=-V", "true"], 125, "is not a host"),
        (["--ssh-command", "no-such-ssh", "true"], 125, "no-such-ssh: command not found"),
        (["--ssh", "stranger@board", "true"], 125, "cannot get a shell on stranger@board"),
    ],
)
def test_bad_input(lab, board, arguments, status, words):
    path, done = board.record(lab, *arguments)
    assert done.returncode == status and words in done.stderr
    assert "Traceback" not in done.stderr and not path.exists()
    wait_until(board.is_tidy)


def test_ctrl_c_while_the_device_does_not_answer(lab, board):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ssh = " ".join([*board.ssh, "-p", str(silent.getsockname()[1])])
        path, process = board.start(lab, "--ssh-command", ssh, "true")
        connection, _ = silent.accept()
        assert connection.recv(4) == b"SSH-"
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130 and not path.exists()
        with connection, connection.makefile("rb") as rest:
            assert rest.read().endswith(b"\n")  # which returns only once ssh is gone


def test_the_guide_runs_as_written(lab, board):
    (ssh := lab.folder / "bin" / "ssh").parent.mkdir()
    ssh.write_text(f'#!/bin/sh\nexec {" ".join(board.ssh)} "$@"\n')
    ssh.chmod(0o755)
    check_guide(lab, "device", ssh.parent)


def test_the_recording_is_private_whatever_the_umask(lab, board, device):
    path, done = board.record(lab, "--", board.put(device()), input="leak\n", umask=0)
    assert done.returncode == 0, done.stderr
    assert not any(each.stat().st_mode & 0o077 for each in (path, *path.rglob("*")))


def test_a_filter_gets_there_as_it_was_typed(lab, board, device):
    chosen = "--filter", """app:tick if i >= 3 && $ctx.procname != "it's; *" """
    path, _ = board.record(lab, *chosen, "--", board.put(device()), input="tick 5\n")
    assert list(ticks(path)) == [3, 4]
    _, done = board.record(lab, "--filter", "i = 3", "--", "true")
    assert done.returncode == 125 and "column 3" in done.stderr
