"""Files, lines and inlined frames."""

import json
import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from symbols.samples import (
    MAIN_C,
    NAME_ONLY,
    UNKNOWN,
    WITH_LINES,
    binary_at,
    build,
    run,
    symbol_ranges,
)

from forktail.model.frames import Frame
from forktail.symbols import resolve


@pytest.mark.parametrize(
    "command",
    [
        "gcc -gdwarf-4",
        "gcc -gdwarf-5",
        "gcc -gdwarf64",
        "gcc -no-pie",
        "gcc -static",
        "gcc -gz=zlib",
        "gcc -gz=zlib-gnu",
        "gcc -flto",
        "gcc -Wl,--build-id=none",
        "clang -gdwarf-4",
        "clang -gdwarf-5",
        "clang -gdwarf-5 -gdwarf-aranges -no-pie",
    ],
)
def test_inlined_frames(tmp_path, command):
    compiler, *flags = command.split()
    sample = build(tmp_path, *flags, compiler=compiler)
    resolution = sample.resolve()
    source, module = str(tmp_path / "main.c"), str(sample.path)
    assert resolution.frames[sample.offset] == tuple(
        Frame(function, source, line, module, sample.offset, inlined=function != "outer")
        for function, line in WITH_LINES
    )
    assert resolution.has_lines
    assert resolution.problem is None


def test_zstd_sections(tmp_path):
    if "zstd" not in run("objcopy", "--help"):
        pytest.skip("missing tool: objcopy with zstd")
    sample = build(tmp_path)
    sample.objcopy("--compress-debug-sections=zstd")
    assert sample.calls() == WITH_LINES


def test_source_paths_are_absolute_and_normalised(tmp_path):
    sample = build(tmp_path / "build", name="../build/../main.c")
    assert {frame.file for frame in sample.frames()} == {str(tmp_path / "main.c")}


def test_every_offset_gets_an_answer(tmp_path):
    sample = build(tmp_path, "-no-pie")
    strays = [-1, 0, 2**32 + sample.offset, 2**64 - 1, 2**70]
    frames = resolve(sample.binary, iter([*strays, sample.offset, sample.offset])).frames
    assert len(frames) == 6
    for offset in strays:
        assert frames[offset] == (Frame(None, None, None, str(sample.path), offset),)
    assert resolve(sample.binary, []).frames == {}


def test_split_dwarf_leaves_the_function(tmp_path):
    assert build(tmp_path, "-gsplit-dwarf").calls() == NAME_ONLY


def test_dwz_within_one_file(tmp_path):
    sample = build(tmp_path)
    run("dwz", sample.path)
    assert sample.calls() == WITH_LINES


def test_dwz_with_a_shared_file_keeps_lines_and_gives_no_empty_name(tmp_path):
    sample = build(tmp_path)
    shutil.copy(sample.path, tmp_path / "twin")
    run("dwz", "-m", tmp_path / "shared.debug", sample.path, tmp_path / "twin")
    assert sample.calls() == [(None, 4), (None, 8), ("outer", 12)]


def test_symbol_tables_serve_without_symbolic(tmp_path, monkeypatch):
    sample = build(tmp_path)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "symbolic", None)
        assert sample.calls() == NAME_ONLY
        assert not sample.resolve().has_lines
    assert sample.calls() == WITH_LINES


def test_dwarf_names_the_function_when_there_is_no_symbol_table(tmp_path):
    sample = build(tmp_path)
    sample.objcopy("--strip-symbol=outer")
    assert sample.calls() == WITH_LINES
    sample.objcopy("--strip-debug")
    assert sample.calls() == UNKNOWN


@pytest.mark.parametrize("flags", [["-m32"], ["--target=aarch64_be-linux-gnu"]])
def test_other_classes_and_byte_orders(tmp_path, flags):
    (tmp_path / "main.c").write_text(MAIN_C)
    run("clang", *flags, "-g", "-O2", "-c", "main.c", cwd=tmp_path)
    outer = symbol_ranges(tmp_path / "main.o")["outer"]
    frames = resolve(binary_at(tmp_path / "main.o"), outer).frames
    assert {chain[-1].function for chain in frames.values()} == {"outer"}


def test_threads_agree(tmp_path):
    sample = build(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: sample.calls(), range(8))) == [WITH_LINES] * 8


def test_libc_agrees_with_llvm_symbolizer():
    libc = binary_at(Path(run("gcc", "-print-file-name=libc.so.6").strip()).resolve())
    if not Path(f"/usr/lib/debug/.build-id/{libc.build_id[:2]}/{libc.build_id[2:]}.debug").exists():
        pytest.skip("missing tool: libc6-dbg")
    ranges = {name.partition("@")[0]: span for name, span in symbol_ranges(libc.path, "-D").items()}
    names = ["malloc", "free", "strdup", "realloc", "qsort_r", "setlocale", "getaddrinfo"]
    chance = random.Random(0)
    owners = {chance.choice(ranges[name]): name for name in names for _ in range(20)}
    questions = "\n".join(map(hex, owners))
    answers = run("llvm-symbolizer", "--output-style=JSON", "-e", libc.path, stdin=questions)

    frames = resolve(libc, owners).frames
    for (offset, name), answer in zip(owners.items(), answers.splitlines(), strict=True):
        expected = json.loads(answer)["Symbol"]
        assert [frame.line or 0 for frame in frames[offset]] == [call["Line"] for call in expected]
        assert frames[offset][-1].function == name
