"""Bad files cost names, and nothing else."""

import os
import random
import struct
from contextlib import closing

import pytest
from symbols.samples import NAME_ONLY, NAMESAKES, UNKNOWN, WITH_LINES, build, symbol_ranges

from forktail.symbols import Binary, resolve
from forktail.symbols.dwarf import reader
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


@pytest.mark.parametrize(("flag", "rounds"), [("-g0", 400), ("-g", 200), ("-gz", 100)])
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


def test_what_took_too_long_is_read_next_time(tmp_path, monkeypatch):
    sample = build(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(reader, "MAX_SECONDS", -1)
        assert (sample.resolve().problem, sample.calls()) == ("no-lines", NAME_ONLY)
    assert (sample.resolve().problem, sample.calls()) == (None, WITH_LINES)


def section_of(sample, name):
    with closing(ElfFile(str(sample.path))) as elf:
        return elf.section(name)


def overwrite(sample, offset, data):
    with sample.path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_damage_costs_only_its_own_unit(tmp_path, compiler):
    sample = build(tmp_path, compiler=compiler)
    overwrite(sample, section_of(sample, ".debug_info").offset + 4, b"\x63")  # the first's version
    mark = symbol_ranges(sample.path)["mark"].start
    found = resolve(sample.binary, [sample.offset, mark])

    assert found.problem == "no-lines"
    assert [(it.function, it.line) for it in found.frames[sample.offset]] == NAME_ONLY
    assert [(it.function, it.line) for it in found.frames[mark]] == [("mark", 8)]


def test_a_compressed_section_with_the_wrong_checksum_is_not_believed(tmp_path):
    sample = build(tmp_path, "-gz")
    strings = section_of(sample, ".debug_str")
    overwrite(sample, strings.offset + strings.size - 4, bytes(4))
    assert (sample.resolve().problem, sample.calls()) == ("no-lines", [("outer", 12)])


def test_a_section_that_claims_a_terabyte_is_not_inflated(tmp_path):
    sample = build(tmp_path, "-gz")
    overwrite(sample, section_of(sample, ".debug_info").offset + 8, (1 << 40).to_bytes(8, "little"))
    assert (sample.resolve().problem, sample.calls()) == ("no-lines", NAME_ONLY)


def test_of_an_enormous_section_only_the_unit_is_read(tmp_path, monkeypatch):
    sample = build(tmp_path)
    info, image = section_of(sample, ".debug_info"), sample.path.read_bytes()
    header = image.rindex(struct.pack("<QQ", info.offset, info.size))
    overwrite(sample, header, struct.pack("<QQ", len(image), 1 << 36))
    overwrite(sample, len(image), image[info.offset : info.offset + info.size])
    os.truncate(sample.path, len(image) + (1 << 36))
    lengths, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda fd, n, at: lengths.append(n) or pread(fd, n, at))

    assert sample.calls() == WITH_LINES
    assert sum(lengths) < 1 << 20


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_random_damage_to_the_dwarf_of_cpp(tmp_path, compiler):
    sample = build(tmp_path, compiler=compiler, source=NAMESAKES, name="main.cpp")
    addresses = [at for span in symbol_ranges(sample.path).values() for at in span[::9]]
    whole, chance = sample.path.read_bytes(), random.Random(0)
    with closing(ElfFile(str(sample.path))) as elf:
        first, last = elf.section(".comment").offset, elf.section(".symtab").offset
    sound = resolve(sample.binary, addresses).frames
    for _ in range(40):
        damaged = bytearray(whole)
        for at in chance.sample(range(first, last), 4):
            damaged[at] = chance.choice((0, 0xFF, chance.randrange(256)))
        sample.path.unlink()
        sample.path.write_bytes(damaged)
        frames = resolve(sample.binary, addresses).frames
        assert [frames[at][-1].function for at in sound] == [
            it[-1].function for it in sound.values()
        ]
