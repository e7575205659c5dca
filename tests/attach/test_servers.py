"""Real servers under load, with a leak planted in each."""

import contextlib
import http.client
import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from attach.tools import changed_code
from heap.tallies import SHARED
from support.lab import need, wait_until
from support.servers import free_port, is_listening, nginx_command, redis_command
from support.stacks import complete_share

pytestmark = pytest.mark.slow

CLIENTS = 3


def fetch(port, number):
    """A new connection each time, so that the server also accepts and starts threads."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as client:
        client.request("GET", f"/hello?{number}")
        assert client.getresponse().read() == b"hello"


def store(port, number):
    key, value = f"key:{number % 200}", "v" * (100 + number % 200)
    with socket.create_connection(("127.0.0.1", port), 10) as client, client.makefile() as replies:
        client.sendall(f"set {key} {value}\r\nget {key}\r\n".encode())
        assert [replies.readline().strip() for _ in range(3)] == ["+OK", f"${len(value)}", value]


def python_command(folder, port):
    (folder / "hello").write_text("hello")
    return [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port]


SERVERS = {
    "nginx": (lambda folder, port: nginx_command(folder, port, daemon="off"), fetch),
    "redis": (redis_command, store),
    "python": (python_command, fetch),
}


@contextlib.contextmanager
def running(lab, command, port, plant):
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    argv = lab.argv("env", f"LD_PRELOAD={plant}", *command)
    with subprocess.Popen(argv, process_group=0, **lab.options(**quiet)) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield server
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@contextlib.contextmanager
def load(request, port):
    """Gives a function that waits for more replies. A request that fails is raised."""
    numbers, replies, is_over = itertools.count(), [], False

    def client():
        while not is_over:
            replies.append(request(port, next(numbers)))
            time.sleep(0.002)

    def await_replies():
        count = len(replies) + 300
        wait_until(lambda: len(replies) > count or any(each.done() for each in clients))

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        try:
            yield await_replies
        finally:
            is_over = True
        for each in clients:
            each.result()


def is_planted(site):
    return site["stack"][0]["function"] == "planted_leak"


@pytest.mark.parametrize("name", SERVERS)
def test_no_request_fails_and_the_leak_heads_the_growth(any_lab, build, attach, name):
    make_command, request = SERVERS[name]
    port, plant = free_port(), build("attach/plant.c", *SHARED, name="plant.so")
    command = make_command(any_lab.folder, port)
    need(command[0])

    def leak_heads_the_list():
        sites = any_lab.json("heap", "--growth", recorder.path)["sites"]
        return sites and is_planted(sites[0]) and sites[0]["shape"] == "growing"

    with running(any_lab, command, port, plant) as server, load(request, port) as await_replies:
        await_replies()
        recorder = attach(any_lab, server.pid)
        wait_until(leak_heads_the_list, seconds=30)
        assert any_lab.forktail("control", recorder.path, "scan").returncode == 0
        await_replies()
        run = recorder.stop()
        await_replies()
        assert not any(changed_code(process.pid) for process in run.recording.tree())

    assert (run.status, run.stderr) == (0, "")
    assert [gap for gap in run.recording.gaps() if gap.may_hide_leaks] == []
    lost = run.leaks("lost", "indirect")
    assert {leak.stack[0].function for leak in lost} == {"planted_leak"}
    planted = [site for site in run.recording.heap() if site.stack[0].function == "planted_leak"]
    assert sum(leak.blocks for leak in lost) > 0.8 * sum(site.allocations for site in planted)
    assert complete_share(run.recording) >= 0.999
