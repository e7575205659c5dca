"""The cache saves work and never changes an answer."""

import os
import subprocess
import sys
from dataclasses import replace

from symbols.samples import NAME_ONLY, WITH_LINES, build, run

from forktail.symbols import cache
from forktail.symbols.cache import Entry


def test_repeat_loads_nothing_heavy(tmp_path):
    sample = build(tmp_path)
    sample.resolve()
    script = f"""
import sys
before = set(sys.modules)
from forktail.symbols import Binary, resolve
print(resolve({sample.binary!r}, [{sample.offset}]).has_lines)
print(*(set(sys.modules) - before) & {{"forktail.symbols.dwarf", "ctypes", "multi_demangle"}})
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"True"]


def test_module_is_the_path_that_was_asked(tmp_path):
    sample = build(tmp_path)
    sample.resolve()
    (tmp_path / "alias").symlink_to(sample.path)
    sample.binary = replace(sample.binary, path=str(tmp_path / "alias"))
    assert sample.frames()[0].module == str(tmp_path / "alias")


def test_debug_file_installed_later_is_used(tmp_path):
    sample = build(tmp_path)
    run("objcopy", "--only-keep-debug", sample.path, tmp_path / "later")
    sample.objcopy("--strip-debug")
    assert sample.calls() == NAME_ONLY
    (tmp_path / "later").rename(tmp_path / "app.debug")
    assert sample.calls() == WITH_LINES


def test_corrupt_entries_are_replaced(tmp_path, cache_folder):
    sample = build(tmp_path, compiler="clang")
    sample.resolve()
    entries = {path: path.read_bytes() for path in cache_folder.iterdir()}
    assert len(entries) == 1
    for damage in (lambda data: data.replace(b"inner", b"wrong"), lambda data: data[:-9]):
        for path, data in entries.items():
            path.write_bytes(damage(data))
        assert sample.calls() == WITH_LINES
    for path in entries:
        path.unlink()
        os.mkfifo(path)
    assert sample.calls() == WITH_LINES
    assert all(path.is_file() for path in entries)


def test_unwritable_cache(tmp_path):
    (tmp_path / "cache").touch()
    assert build(tmp_path).calls() == WITH_LINES


def test_entries_are_private(cache_folder):
    entry = Entry("label", "key")
    entry.store(b"value")
    assert entry.load() == b"value"
    (path,) = cache_folder.iterdir()
    assert [p.stat().st_mode & 0o077 for p in (path, cache_folder, cache_folder.parent)] == [0] * 3
    cache_folder.chmod(0o777)
    assert entry.load() is None


def test_least_recently_used_goes_first(cache_folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1 << 20)
    value = bytes(400_000)
    used, idle, new = (Entry(label, "key") for label in ("used", "idle", "new"))
    used.store(value)
    idle.store(value)
    for path in cache_folder.iterdir():
        os.utime(path, (1, 1))
    used.load()
    new.store(value)
    assert [entry.load() for entry in (used, idle, new)] == [value, None, value]
