"""Names on the host, for a recording whose binaries are on a device."""

import os
import re
import shutil
import subprocess

import pytest
from relay.tools import gap_codes, named
from support.lab import need, wait_until

import forktail

NO_ID = "-Wl,--build-id=none"


class Board:
    """A machine of another name, with a stripped program that is on this one no longer."""

    def __init__(self, lab, relay, send, built, *, strip=True):
        need("objcopy", "readelf")
        self.program, self.debug = lab.folder / "device", lab.folder / "debug"
        self.debug.mkdir()
        self.built = built
        objcopy = ["objcopy", "--only-keep-debug", built, self.debug / "any-name"]
        subprocess.run(objcopy, check=True)
        subprocess.run(["objcopy", *["--strip-all"] * strip, built, self.program], check=True)
        notes = subprocess.check_output(["readelf", "-n", built], text=True)
        self.build_id = "".join(re.findall(r"Build ID: (\w+)", notes))
        self.sender = send(
            relay.address, "--heap", program=self.program, prefix=named(lab, "board")
        )
        self.path = relay.path(self.sender, "board")

    def record(self, *lines):
        assert self.sender.tell("leak", *lines).finish().status == 0
        return self

    def frame(self, **options):
        (leak,) = forktail.open(self.path, **options).leaks(kinds=["lost"])
        return leak.stack[0]


@pytest.fixture
def board(lab, relay, send, device):
    return lambda *flags, **options: Board(lab, relay, send, device(*flags), **options)


def test_a_missing_file_is_a_gap_until_its_debug_file_is_given(lab, board):
    board = board().record()
    board.program.unlink()
    (gap,) = (gap for gap in lab.json("leaks", board.path)["gaps"] if gap["what"] == "symbols")
    assert gap["code"] == "missing" and board.build_id in gap["reason"]
    assert board.frame().function is None

    assert "malloc(1234)" in lab.forktail("leaks", board.path, "--debug-dir", board.debug).stdout
    shutil.rmtree(board.debug)
    assert board.frame().line and gap_codes(board.path) == []


def test_a_sysroot_is_matched_by_build_id(lab, board, device):
    board, root = board().record(), lab.folder / "root"
    (mirror := root / board.program.relative_to("/")).parent.mkdir(parents=True)
    stripped = board.program.rename(lab.folder / "put-aside")
    shutil.copy(device("-O1"), board.program)
    assert gap_codes(board.path) == ["missing"]  # this machine's file of that name is no news
    shutil.copy(device("-O1"), mirror)
    assert gap_codes(board.path, sysroot=root) == ["mismatch"]
    assert board.frame(sysroot=root).function is None

    shutil.copy(stripped, mirror)
    (gap,) = (gap for gap in forktail.open(board.path, sysroot=root).gaps() if gap.count)
    assert gap.code == "stripped" and board.build_id in gap.reason
    mirror.unlink()
    shutil.copy(board.built, root / "somewhere-else")
    assert board.frame(sysroot=root).function == "lose_block" and gap_codes(board.path) == []


def test_without_a_build_id_no_file_of_this_machine_is_used(board):
    board = board(NO_ID, strip=False).record()
    (copy,) = (board.path / "binaries").iterdir()
    assert copy.read_bytes() == board.program.read_bytes()
    saved = copy.rename(board.debug / "device")
    assert board.frame(sysroot="/", debug_dirs=board.debug).function is None
    assert gap_codes(board.path) == ["no-build-id"]
    copy.parent.mkdir(exist_ok=True)
    saved.rename(copy)
    assert board.frame().function == "lose_block" and gap_codes(board.path) == []


def test_a_file_that_is_deleted_on_the_device_is_sent(board):
    assert board(strip=False).record("vanish").frame().function == "lose_block"


def test_names_survive_a_later_reading_of_a_recording_that_has_grown(lab, new_relay, send, device):
    board = Board(lab, relay := new_relay(), send, device())
    board.sender.tell("leak")
    wait_until((board.path / "trace" / "heap").exists)
    forktail.control(board.path, "snapshot")
    relay.stop()

    def named_sizes(**options):
        sites = forktail.open(board.path, **options).heap()
        return {site.allocated_bytes for site in sites if site.stack[0].line}

    assert 1234 in named_sizes(debug_dirs=board.debug)
    relay.start()
    board.sender.tell("brood 1").finish()
    board.program.unlink()
    assert {1234, 77} & named_sizes() == {1234} and gap_codes(board.path) == ["missing"]
    assert {1234, 77} <= named_sizes(debug_dirs=board.debug) and gap_codes(board.path) == []


@pytest.mark.slow
def test_the_kernels_names_travel_with_the_recording(root_lab, relay, send):
    sender = send(relay.address, "--cpu")
    sender.tell("spin 200").finish()
    path = relay.path(sender)
    local = shutil.copytree(path, root_lab.new_path(), ignore=shutil.ignore_patterns("binaries"))

    def kernel_frames(folder):
        stacks = (each.stack for each in forktail.open(folder).hotspots())
        return {(f.offset, f.function) for s in stacks for f in s if f.module == "[kernel]"}

    from_kallsyms = kernel_frames(local)
    if not any(function for _, function in from_kallsyms):
        pytest.skip("this machine shows no kernel frames")
    assert os.listdir(path / "binaries")
    assert kernel_frames(path) == from_kallsyms
