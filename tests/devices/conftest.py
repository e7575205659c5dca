import os
import subprocess

import pytest
from devices.board import SSHD, Board
from support.kits import install_kit
from support.lab import FORKTAIL, need


@pytest.fixture(scope="session")
def device(build):
    """The program that the relay's tests use, built with these further flags."""
    cflags = subprocess.check_output([FORKTAIL, "cflags"], text=True).strip()
    return lambda *flags, **options: build("relay/device.c", cflags, *flags, **options)


@pytest.fixture(scope="module")
def new_board(workshop):
    need("ssh", "ssh-keygen", SSHD, "busybox", "unshare")
    if os.geteuid() or subprocess.run(["unshare", "--mount", "--uts", "true"]).returncode:
        pytest.skip("needs root, and namespaces")
    started = []
    # Other tests count on a cache without kits.
    cache = workshop / f"cache-{os.urandom(4).hex()}"
    install_kit(f"{os.uname().machine}-gnu", cache)

    def start(**options):
        started.append(Board(workshop / f"board-{os.urandom(4).hex()}", **options))
        started[-1].cache = cache
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture(scope="module")
def shared_board(new_board):
    return new_board()


@pytest.fixture
def board(lab, shared_board):
    lab.env["XDG_CACHE_HOME"] = str(shared_board.cache)
    return shared_board
