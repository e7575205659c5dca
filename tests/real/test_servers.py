"""Real servers, on loopback, built without frame pointers by their distribution."""

import contextlib
import os
import signal
import subprocess
import urllib.request

import pytest
from support.lab import FORKTAIL, need, wait_until
from support.servers import free_port, is_listening, nginx_command, redis_command
from support.stacks import complete_share

import forktail


@pytest.fixture(params=["default", pytest.param("memcheck", marks=pytest.mark.slow)])
def flags(request):
    return ["--memcheck", "--cpu"] if request.param == "memcheck" else []


@contextlib.contextmanager
def serving(lab, flags, port, *command):
    path = lab.new_path()
    argv = lab.argv(FORKTAIL, "record", "-q", "-o", path, *flags, "--", *command)
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(argv, **lab.options(**quiet)) as recorder:
        try:
            wait_until(lambda: is_listening(port))
            yield path
            assert recorder.wait(30) == 0
        finally:
            recorder.terminate()
    assert forktail.open(path).errors() == []


def test_nginx_master_and_workers(any_lab, flags):
    need("nginx")
    folder, port = any_lab.folder, free_port()

    with serving(any_lab, flags, port, *nginx_command(folder, port)) as path:
        pid_file = folder / "nginx.pid"
        master = int(wait_until(lambda: pid_file.exists() and pid_file.read_text()))
        try:
            client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for _ in range(200):
                assert client.open(f"http://127.0.0.1:{port}/").read() == b"hello"
        finally:
            os.kill(master, signal.SIGQUIT)

    recording = forktail.open(path)
    launcher, daemon, *workers = recording.tree()
    assert (daemon.parent, daemon.pid) == (launcher.id, master)
    assert [(worker.parent, worker.end.code) for worker in workers] == [(daemon.id, 0)] * 2
    assert all("nginx: worker process" in worker.names for worker in workers)
    assert all(usage.allocations > 50 for usage in recording.usage([w.id for w in workers]))
    assert not [gap for gap in recording.gaps() if gap.may_hide_leaks]
    assert recording.held("unfreed") == (0, 0)
    assert complete_share(recording) >= 0.999


def test_redis_keys_are_reachable_and_its_save_is_recorded(any_lab, flags):
    need("redis-server", "redis-cli")
    port = free_port()

    def ask(*words, **options):
        return any_lab.run("redis-cli", "-h", "127.0.0.1", "-p", port, *words, **options).stdout

    with serving(any_lab, flags, port, *redis_command(any_lab.folder, port)) as path:
        ask(input="".join(f"set key:{number} {'v' * 1000}\n" for number in range(4000)))
        assert ask("dbsize").strip() == "4000"
        ask("bgsave")
        wait_until(lambda: "rdb_bgsave_in_progress:0" in ask("info", "persistence"))
        ask("shutdown", "nosave")

    recording = forktail.open(path)
    server, saver = recording.tree()
    assert (saver.parent, saver.origin, saver.end.code) == (server.id, "fork", 0)
    assert recording.usage(saver.id)[0].allocations > 0
    assert not [gap for gap in recording.gaps() if gap.may_hide_leaks]
    assert recording.leaks(kinds=["lost", "indirect", "unfreed"]) == []
    assert recording.held("reachable")[0] > 4000 * 1000
    assert recording.held("possible")[1] < 50  # the tables of its threads, and the like
    assert complete_share(recording) >= 0.999
