"""Where files are found, and which are refused."""

import lzma
import os
import shutil
import struct
from dataclasses import replace

import pytest
from symbols.samples import MAIN_C, NAME_ONLY, UNKNOWN, WITH_LINES, build, run

from forktail.symbols import search
from forktail.symbols.elf import PT_NOTE

NO_ID = "-Wl,--build-id=none"


def place(pattern, sample):
    build_id = sample.binary.build_id
    return pattern.format(id=f"{build_id[:2]}/{build_id[2:]}", dir=str(sample.path.parent)[1:])


@pytest.mark.parametrize(
    "pattern", [".build-id/{id}.debug", "app", "app.debug", "{dir}/app", "{dir}/app.debug"]
)
def test_debug_dir_by_name(tmp_path, monkeypatch, pattern):
    monkeypatch.setattr(search, "MAX_WALK_ENTRIES", 0)
    sample = build(tmp_path / "bin")
    sample.split_debug(tmp_path / "debug" / place(pattern, sample))
    assert sample.calls() == UNKNOWN
    assert sample.calls(debug_dirs=["/nonexistent", str(tmp_path / "debug")]) == WITH_LINES


def test_debug_dir_is_walked_within_a_bound(tmp_path, monkeypatch):
    sample = build(tmp_path / "bin")
    debug = tmp_path / "debug"
    sample.split_debug(debug / "a" / "b" / "anything")
    (debug / "loop").symlink_to(debug)
    (debug / "dangling").symlink_to("dangling")
    os.mkfifo(debug / "app.debug")
    assert sample.calls(debug_dirs=[str(debug)]) == WITH_LINES
    monkeypatch.setattr(search, "MAX_WALK_ENTRIES", 5)
    assert sample.calls(debug_dirs=[str(debug)]) == UNKNOWN


@pytest.mark.parametrize("flags", [[], [NO_ID]])
@pytest.mark.parametrize("pattern", ["bin", "bin/.debug", "system/{dir}", "debug"])
def test_debuglink(tmp_path, monkeypatch, pattern, flags):
    monkeypatch.setattr(search, "SYSTEM_DEBUG_DIR", str(tmp_path / "system"))
    monkeypatch.setattr(search, "MAX_WALK_ENTRIES", 0)
    sample = build(tmp_path / "bin", *flags)
    sample.split_debug(tmp_path / place(pattern, sample) / "linked.dbg", link=True)
    assert sample.calls(debug_dirs=[str(tmp_path / "debug")]) == WITH_LINES


def test_debuglink_with_the_wrong_crc(tmp_path):
    sample = build(tmp_path, NO_ID)
    with sample.split_debug(tmp_path / "app.debug", link=True).open("ab") as debug:
        debug.write(b"\0")
    assert sample.calls() == UNKNOWN


def test_without_build_id_or_link_no_debug_file_is_believed(tmp_path):
    sample = build(tmp_path, NO_ID)
    sample.split_debug(tmp_path / "app.debug")
    assert sample.calls(debug_dirs=[str(tmp_path)]) == UNKNOWN


def test_debug_file_of_another_build_is_never_used(tmp_path):
    sample = build(tmp_path / "bin")
    other = build(tmp_path / "other", source="\n" + MAIN_C)
    wrong = other.split_debug(tmp_path / "debug" / place(".build-id/{id}.debug", sample))
    shutil.copy(wrong, tmp_path / "bin" / "app.debug")
    sample.objcopy("--strip-all", f"--add-gnu-debuglink={tmp_path}/bin/app.debug")
    assert sample.calls(debug_dirs=[str(tmp_path / "debug")]) == UNKNOWN


def test_mini_debug_info(tmp_path):
    sample = build(tmp_path / "bin")
    mini = sample.split_debug(tmp_path / "mini")
    run("objcopy", "--strip-debug", mini)
    packed = lzma.compress(mini.read_bytes())
    mini.write_bytes(packed)
    sample.objcopy(f"--add-section=.gnu_debugdata={mini}")
    assert sample.calls() == NAME_ONLY
    mini.write_bytes(packed[:40] + bytes(40) + packed[80:])
    sample.objcopy(f"--update-section=.gnu_debugdata={mini}")
    assert sample.calls() == UNKNOWN


def test_debug_file_alone_is_enough(tmp_path):
    sample = build(tmp_path / "bin", "-no-pie")
    sample.split_debug(tmp_path / "debug" / "kept")
    sample.path.unlink()
    assert (sample.resolve().problem, sample.calls()) == ("missing", UNKNOWN)
    options = {"debug_dirs": [str(tmp_path / "debug")]}
    assert (sample.resolve(**options).problem, sample.calls(**options)) == (None, WITH_LINES)


@pytest.mark.parametrize("flags", [[], [NO_ID]])
def test_rebuilt_binary_needs_its_copy(tmp_path, flags):
    sample = build(tmp_path, *flags)
    assert sample.calls() == WITH_LINES
    copy = shutil.copy(sample.path, tmp_path / "saved")
    build(tmp_path, *flags, source="\n" + MAIN_C)
    assert (sample.resolve().problem, sample.calls()) == ("mismatch", UNKNOWN)
    sample.binary = replace(sample.binary, copy=str(copy))
    assert sample.calls() == WITH_LINES
    assert sample.frames()[0].module == str(sample.path)


def test_build_id_outranks_size_and_time(tmp_path):
    sample = build(tmp_path)
    sample.binary = replace(sample.binary, size=1, mtime_ns=1)
    assert sample.calls() == WITH_LINES


def test_sysroot(tmp_path):
    sample = build(tmp_path / "root" / "opt")
    sample.split_debug(tmp_path / "root" / place("usr/lib/debug/.build-id/{id}.debug", sample))
    sample.binary = replace(sample.binary, path="/opt/app")
    assert sample.resolve().problem == "missing"
    assert sample.calls(sysroot=str(tmp_path / "root")) == WITH_LINES


def test_sysroot_falls_back_to_this_machine_only_with_a_build_id(tmp_path):
    root = str(tmp_path / "empty")
    assert build(tmp_path / "a").calls(sysroot=root) == WITH_LINES
    assert build(tmp_path / "b", NO_ID).resolve(sysroot=root).problem == "missing"


@pytest.mark.parametrize("name", ["debuginfo", "executable"])
@pytest.mark.parametrize("root", ["chosen", ".debuginfod_client_cache", "cache/debuginfod_client"])
def test_debuginfods_cache(tmp_path, monkeypatch, root, name):
    sample = build(tmp_path / "bin")
    other = build(tmp_path / "other", source="\n" + MAIN_C)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / root) if root == "chosen" else "")
    right = sample.split_debug(tmp_path / "right")
    fetched = other.split_debug(tmp_path / root / sample.binary.build_id / name)
    assert sample.calls() == UNKNOWN
    right.replace(fetched)
    assert sample.calls() == WITH_LINES


def test_a_build_id_that_no_process_shows(tmp_path):
    """As Go 1.26 links: the id has a section, but is in no segment of notes."""
    sample = build(tmp_path)
    unseen = replace(sample.binary, build_id="", mtime_ns=0)
    assert replace(sample, binary=unseen).resolve().problem == "mismatch"

    image = bytearray(sample.path.read_bytes())
    table, size, count = struct.unpack_from("<32xQ14xHH", image)
    for at in range(table, table + size * count, size):
        image[at] = 0 if image[at : at + 4] == struct.pack("<I", PT_NOTE) else image[at]
    sample.path.write_bytes(image)

    assert replace(sample, binary=unseen).calls() == WITH_LINES
    assert replace(sample, binary=replace(unseen, size=1)).resolve().problem == "mismatch"
