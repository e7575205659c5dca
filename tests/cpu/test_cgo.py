"""Go programs that call C. GO_NEWEST may name a second `go`, to be tried as well."""

import os
import platform
import random
import shutil
import subprocess
from contextlib import closing

import pytest
from cpu.tools import FAST, at, functions, qualities, record_until_read, under
from heap.tallies import sites_of
from support.lab import PROGRAMS, need

from forktail.symbols.elf import Elf, ElfFile
from forktail.symbols.golang import go_calls_at

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="C leads back to Go only there"),
]
SOURCE = PROGRAMS / "code/calls_c.go"


@pytest.fixture(scope="session", params=["go", *filter(None, [os.environ.get("GO_NEWEST")])])
def go_build(request, tmp_path_factory):
    need(request.param, "gcc")
    folder = tmp_path_factory.mktemp("go")
    (folder / "go.mod").write_text("module calls\ngo 1.18\n")
    for source in SOURCE, SOURCE.with_suffix(".c"):
        shutil.copy(source, folder)
    variables = {"GOCACHE": os.path.expanduser("~/.cache/go-build")} | dict(os.environ)
    variables |= {"CGO_ENABLED": "1", "CC": "gcc", "CGO_CPPFLAGS": f"-I{PROGRAMS}"}

    def go_build(name, *flags):
        if not (folder / name).exists():
            command = [request.param, "build", "-trimpath", "-o", name, *flags]
            subprocess.run(command, check=True, cwd=folder, env=variables)
        return folder / name

    return go_build


def own(names):
    """Without the frames that differ by version."""
    names = [name.removesuffix(".abi0") for name in names]
    skipped = ("_cgo", "runtime.cgocallback", "runtime.systemstack_switch", "main.inlined")
    return [name for name in names if not name.startswith(skipped)]


FROM_MAIN = ["main.middle", "main.main", "runtime.main", "runtime.goexit"]
INTO_C = ["runtime.asmcgocall", "runtime.cgocall"]
IN_C = ["work_in_c", *INTO_C, "main._Cfunc_work_in_c", *FROM_MAIN]
CALLED_BACK = ["main.calledBack", "runtime.cgocall", "main._Cfunc_call_back", *FROM_MAIN]


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_stacks_lead_through_go_and_c(lab, go_build, mode):
    program = go_build(mode, f"-buildmode={mode}")
    run = record_until_read(lab, program, flags=("--heap", *FAST))
    hotspots = run.recording.hotspots()

    in_go, in_c = at(hotspots, "main.leaf"), at(hotspots, "work_in_c")
    assert qualities(in_go) == {"complete"}
    assert {tuple(own(functions(each))[2:]) for each in in_go} == {(*FROM_MAIN,), (*CALLED_BACK,)}
    assert {tuple(own(functions(each))) for each in in_c} == {(*IN_C,)}
    assert qualities(in_c) == {"inferred"}  # the goroutine's stack is not in the copy
    assert not under(hotspots, "main.spin", "main._Cfunc_work_in_c")

    (first,), (second,) = sites_of(run, 701), sites_of(run, 702)
    assert own(frame.function for frame in first.stack) == IN_C
    assert own(frame.function for frame in second.stack) == [
        *["finish", *INTO_C, "main._Cfunc_finish"],
        *CALLED_BACK,
    ]
    assert first.complete and second.complete


def line_with(text):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


def test_a_stripped_program_has_names_and_lines(lab, go_build):
    run = record_until_read(lab, go_build("stripped", "-ldflags=-s -w"), flags=("--heap", *FAST))

    (site,) = sites_of(run, 701)
    places = {it.function: (it.file, it.line, it.inlined) for it in site.stack}
    assert places["main.inlined"] == ("calls/calls_c.go", line_with("the inlined call"), True)
    assert places["main.middle"] == ("calls/calls_c.go", line_with("its caller"), False)
    assert under(run.recording.hotspots(), "main.leaf", "main.spin", "main.middle")


def test_damaged_tables_cost_only_names(go_build):
    program = go_build("stripped", "-ldflags=-s -w")
    with closing(ElfFile(str(program))) as elf:
        text, tables = elf.section(".text"), elf.section(".gopclntab")
        addresses = range(text.address, text.address + text.size, 4001)
        assert len(go_calls_at(elf, addresses)) > len(addresses) * 0.8

    chance = random.Random(1)
    for span in 8, 72, 72, 72, tables.size, tables.size:
        image = bytearray(program.read_bytes())
        for _ in range(1 + span // 50):
            image[tables.offset + chance.randrange(span)] = chance.randrange(256)
        assert go_calls_at(Elf.from_bytes(bytes(image)), addresses).keys() <= set(addresses)
