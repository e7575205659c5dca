import os
import signal
import socket
import subprocess

import pytest
from relay.tools import Proxy, Relay, Sender
from support.lab import FORKTAIL, Lab


@pytest.fixture(scope="session")
def device(build):
    """Builds the program, with these further flags."""
    cflags = subprocess.check_output([FORKTAIL, "cflags"], text=True).strip()
    return lambda *flags: build("relay/device.c", cflags, *flags)


@pytest.fixture(scope="module")
def relay(workshop, request):
    """For tests that leave it running."""
    (folder := workshop / request.module.__name__).mkdir()
    shared = Relay(Lab(folder, [], os.environ["XDG_CACHE_HOME"]))
    yield shared
    assert shared.stop(signal.SIGTERM) == 0


@pytest.fixture
def new_relay(lab):
    started = []
    yield lambda *flags, **options: (started.append(Relay(lab, *flags, **options)), started[-1])[1]
    for each in started:
        each.stop()


@pytest.fixture
def proxy():
    started = []
    yield lambda *given, **options: (started.append(Proxy(*given, **options)), started[-1])[1]
    for each in started:
        each.close()


@pytest.fixture
def send(lab, device):
    """Recordings are named after local folders, whose names repeat from test to test."""
    started = []
    lab.new_path = lambda paths=lab.new_path: paths().with_suffix(f".{os.urandom(4).hex()}")

    def start(address, *flags, program=None, **options):
        started.append(Sender.start(lab, program or device(), address, *flags, **options))
        return started[-1]

    yield start
    for each in started:
        if each.process.poll() is None:
            os.killpg(each.process.pid, signal.SIGKILL)
        each.process.wait()


@pytest.fixture
def closed_port():
    """Ours, so that nobody else can be listening on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held
