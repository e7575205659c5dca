"""Files, lines and inlined frames."""

import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.lab import need
from symbols.samples import (
    MAIN_C,
    MARK_C,
    UNKNOWN,
    WITH_LINES,
    binary_at,
    build,
    run,
    sample_at,
    symbol_ranges,
)

from forktail.model.frames import Frame
from forktail.symbols import resolve


@pytest.mark.parametrize(
    "command",
    [
        "gcc -gdwarf-2",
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
        "clang -gdwarf-5 -gdwarf64 -ffunction-sections",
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


def test_a_folder_whose_name_is_not_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    sample = build(folder)
    for _ in ("read", "cached"):
        assert {frame.file for frame in sample.frames()} == {str(folder / "main.c")}


@pytest.mark.parametrize("command", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -fuse-ld=lld"])
def test_code_that_the_linker_left_out_names_nothing(tmp_path, command):
    """Its DWARF stays, at address 0, and is long enough to lie over the code that was kept."""
    compiler, *flags = command.split()
    need(*["ld.lld"] * ("lld" in command))
    unused = "static inline void step(void) { sink++; }\nvoid unused(void) {" + "step();" * 2000
    (tmp_path / "unused.c").write_text(f"extern volatile int sink;\n{unused}}}")
    flags += ["-ffunction-sections", "-Wl,--gc-sections", "unused.c"]
    assert build(tmp_path, *flags, compiler=compiler).calls() == WITH_LINES


def test_name_in_another_unit(tmp_path):
    helper = "void mark(void); volatile int sink; void helper(void) { mark(); sink = 1; }\n"
    (tmp_path / "helper.c").write_text(helper)
    (tmp_path / "main.c").write_text("void helper(void); int main(void) { helper(); }\n")
    (tmp_path / "mark.c").write_text(MARK_C)
    # What LLVM's LTO does, without needing a linker plugin.
    run("clang", "-g", "-O2", "-c", "-emit-llvm", "main.c", "helper.c", cwd=tmp_path)
    run("llvm-link", "main.bc", "helper.bc", "-o", "both.bc", cwd=tmp_path)
    run("clang", "-O2", "-g", "-gdwarf-aranges", "both.bc", "mark.c", "-o", "app", cwd=tmp_path)
    assert sample_at(tmp_path / "app").calls() == [("helper", 1), ("main", 1)]


def test_dwarf_names_the_function_when_there_is_no_symbol_table(tmp_path):
    sample = build(tmp_path)
    sample.objcopy("--strip-symbol=outer")
    assert sample.calls() == WITH_LINES
    sample.objcopy("--strip-debug")
    assert sample.calls() == UNKNOWN


@pytest.mark.parametrize("target", ["i386", "armv7", "aarch64_be"])
@pytest.mark.parametrize("version", [4, 5])
def test_other_classes_and_byte_orders(tmp_path, target, version):
    need("ld.lld")
    (tmp_path / "main.c").write_text(MAIN_C)
    flags = f"--target={target}-linux-gnu", f"-gdwarf-{version}", "-O2", "-fPIC"
    run("clang", *flags, "-c", "main.c", cwd=tmp_path)
    run("ld.lld", "-shared", "--build-id", "main.o", "-o", "app", cwd=tmp_path)
    outer = symbol_ranges(tmp_path / "app")["outer"]
    chains = resolve(binary_at(tmp_path / "app"), outer).frames.values()
    assert WITH_LINES in [[(frame.function, frame.line) for frame in chain] for chain in chains]
    assert {chain[-1].function for chain in chains} == {"outer"}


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
