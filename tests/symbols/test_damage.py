"""Bad files cost names, and nothing else."""

import os
import random
from contextlib import closing

import pytest
from symbols.samples import NAME_ONLY, UNKNOWN, WITH_LINES, build

from forktail.symbols import Binary, dwarf, resolve
from forktail.symbols.elf import ElfFile


@pytest.mark.parametrize(
    "make",
    [
        os.mkfifo,
        os.mkdir,
        lambda path: path.touch(),
        lambda path: path.write_text("#!/bin/sh\n" * 20),
        lambda path: path.write_bytes(b"\x7fELF\2\1" + b"\xff" * 200),
        lambda path: path.symlink_to(path),
    ],
    ids=["fifo", "folder", "empty", "script", "bad header", "link loop"],
)
def test_not_an_elf_file(tmp_path, make):
    make(tmp_path / "app")
    resolution = resolve(Binary(str(tmp_path / "app"), "abcd"), [16])
    assert resolution.problem == "unreadable"
    assert resolution.frames[16][0].function is None


@pytest.mark.parametrize("path", ["", "[vdso]", "/no/such\0file", "/no/such\udcff"])
def test_odd_paths(path):
    assert resolve(Binary(path, ""), [16]).problem == "missing"


def test_truncated_binary(tmp_path):
    sample = build(tmp_path)
    os.truncate(sample.path, sample.binary.size // 2)
    assert (sample.resolve().problem, sample.calls()) == ("unreadable", UNKNOWN)


def test_damaged_dwarf_leaves_the_symbol_table(tmp_path):
    sample = build(tmp_path)
    (tmp_path / "junk").write_bytes(b"\xff" * 500)
    sample.objcopy(f"--update-section=.debug_info={tmp_path}/junk")
    assert sample.calls() == NAME_ONLY


@pytest.mark.parametrize(("flag", "rounds"), [("-g0", 400), ("-g", 25), ("-gz", 25)])
def test_random_damage(tmp_path, flag, rounds):
    sample = build(tmp_path, flag)
    whole = sample.path.read_bytes()
    with closing(ElfFile(str(sample.path))) as elf:
        tables = elf.section(".comment").offset
    places = [*range(1024), *range(tables, len(whole))]
    descriptors = len(os.listdir("/proc/self/fd"))
    chance = random.Random(0)
    for _ in range(rounds):
        damaged = bytearray(whole)
        for at in chance.sample(places, 12):
            damaged[at] = chance.choice((0, 0xFF, chance.randrange(256)))
        sample.path.unlink()
        sample.path.write_bytes(damaged)
        frames = sample.frames()
        assert not frames[-1].inlined
        assert all(frame.function != "" for frame in frames)
    assert len(os.listdir("/proc/self/fd")) == descriptors


@pytest.mark.parametrize(
    "program",
    ["import os; os.kill(os.getpid(), 9)", "import time; time.sleep(60)", "print(end='')"],
)
def test_failed_worker_is_survived_and_not_remembered(tmp_path, monkeypatch, program):
    sample = build(tmp_path)
    (tmp_path / "worker.py").write_text(program)
    with monkeypatch.context() as patch:
        patch.setattr(dwarf, "_WORKER", str(tmp_path / "worker.py"))
        patch.setattr(dwarf, "BASE_SECONDS", 0.2)
        assert (sample.resolve().problem, sample.calls()) == ("no-lines", NAME_ONLY)
    assert (sample.resolve().problem, sample.calls()) == (None, WITH_LINES)
