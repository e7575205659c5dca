"""hotspots --asm, on one recording of a program with hot code of several shapes."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support.lab import Lab, need

import forktail


def sample(lab, *command):
    done = lab.forktail("record", "--cpu", "-o", path := lab.new_path(), "--", *command)
    assert done.returncode == 0, done.stderr
    return path


@pytest.fixture(scope="module")
def shapes(build):
    return build("cpu/instructions.cpp", "-O2", "-Wl,--build-id")


@pytest.fixture(scope="module")
def studio(workshop):
    (folder := workshop / "instructions").mkdir()
    return Lab(folder, [], os.environ["XDG_CACHE_HOME"])


@pytest.fixture(scope="module")
def path(studio, shapes):
    return sample(studio, shapes)


def test_the_hottest_function_has_objdumps_instructions_and_all_its_samples(path, shapes):
    need("objdump")
    recording = forktail.open(path)
    (found,) = recording.disassembly()
    dump = ["objdump", "--disassemble=divide", "--no-show-raw-insn", shapes]
    addresses = re.findall(r"^ +(\w+):", subprocess.check_output(dump, text=True), re.MULTILINE)
    assert [it.offset for it in found.instructions] == [int(each, 16) for each in addresses]

    spots = [it for it in recording.hotspots() if "divide" in [f.function for f in it.stack]]
    for it in found.instructions:
        own = [spot for spot in spots if spot.stack[0].offset == it.offset]
        assert it.samples == sum(spot.samples for spot in own)
        assert it.cpu_ns == sum(spot.cpu_ns for spot in own)
    assert sum(it.samples for it in found.instructions) == found.samples > 0
    assert sum(it.total_ns for it in found.instructions) == sum(spot.cpu_ns for spot in spots)
    (division,) = (it for it in found.instructions if "div" in it.text)
    assert [frame.function.partition("(")[0] for frame in division.frames] == ["scramble", "divide"]


def test_names_calls_parts_and_folds(path):
    recording = forktail.open(path)
    (measure,) = recording.disassembly("measure")
    assert max(measure.instructions, key=lambda it: it.total_ns).target_name == "strlen@plt"
    (host,) = recording.disassembly("scramble")
    assert host.function == "divide" and host.inlined[0].startswith("scramble")
    assert len({it.function for it in recording.disassembly("twin", top=None)}) == 2

    (whole,), (folded,) = (recording.disassembly("lengthy", min_percent=n) for n in (0, 20))
    assert {it.part for it in whole.instructions} == {"lengthy", "lengthy.cold"}
    assert not whole.folds and len(folded.instructions) < len(whole.instructions) / 3
    assert len(folded.instructions) + sum(it.count for it in folded.folds) == len(
        whole.instructions
    )
    assert sum(it.total_ns for it in (*folded.instructions, *folded.folds)) == whole.total_ns

    assert recording.disassembly("divide", end_ns=recording.start_ns) == []
    with pytest.raises(forktail.InputError, match="did you mean 'divide'"):
        recording.disassembly("divid")


def test_text_json_and_sql(studio, path):
    text = studio.forktail("hotspots", "--asm", path).stdout
    assert re.search(r"divisor;.* instructions.cpp:9, scramble inlined at line 15\n", text)
    assert re.search(r"\d% .*0x\w+  \w+", text)
    assert "hotspots --asm" in studio.forktail("report", path).stdout

    (found,) = studio.json("hotspots", path, "--asm", "divide")["functions"]
    sampled = [it for it in found["instructions"] if it["samples"]]
    sql = "SELECT address, instruction, samples FROM instructions WHERE function = 'divide'"
    rows = sorted(forktail.query(sql, path).rows)
    assert rows == [(it["offset"], it["text"], it["samples"]) for it in sampled]


@pytest.mark.slow
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_binary_is_not_taken_for_the_recorded_one(lab, build, build_id):
    need("objcopy")
    flag, program = f"-Wl,--build-id={build_id}", lab.folder / "program"
    shutil.copy(build("cpu/instructions.cpp", "-O2", flag), program)
    path = sample(lab, program)
    (kept := lab.folder / "kept").mkdir()
    (debug := lab.folder / "debug").mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", program, debug / "program.debug"], check=True)
    program.rename(kept / "program")

    def problem(*folders):
        (found,) = forktail.open(path, debug_dirs=folders).disassembly("divide")
        assert bool(found.instructions) != bool(found.problem)
        return found.problem

    assert problem() == "missing"
    assert problem(debug) == ("debug-only" if build_id == "sha1" else "missing")
    shutil.copy(build("cpu/instructions.cpp", "-O1", flag), program)
    assert (problem(), problem(debug), problem(debug, kept)) == ("mismatch", "mismatch", None)
    text = lab.forktail("hotspots", path, "--asm").stdout
    assert "is not the build that was recorded" in text and "--debug-dir" in text
    sql = "SELECT DISTINCT instruction, problem FROM instructions WHERE function = 'divide'"
    assert list(forktail.query(sql, path).rows) == [(None, "mismatch")]


@pytest.mark.slow
def test_a_stripped_binary_gives_the_same_code_by_address(lab, shapes, path):
    need("strip")
    subprocess.run(["strip", shapes, "-o", program := lab.folder / "bare"], check=True)
    (named,), (bare,) = (forktail.open(it).disassembly() for it in (path, sample(lab, program)))
    assert bare.function == f"bare+{named.instructions[0].offset:#x}" and bare.complete
    assert [it.text for it in bare.instructions] == [it.text for it in named.instructions]


@pytest.mark.slow
def test_python_code_has_no_instructions(lab):
    spin = "import time\ndef spin():\n while time.process_time() < .3: sum(range(9999))\nspin()"
    text = lab.forktail("hotspots", sample(lab, sys.executable, "-c", spin), "--asm", "spin").stdout
    assert "it is Python code" in text
