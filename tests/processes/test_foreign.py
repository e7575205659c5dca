"""Programs that the agent cannot record run unchanged, and are gaps."""

import os
import shutil
import subprocess

import pytest
from processes.tools import ending, owners
from support.lab import PROGRAMS, need

ASAN = "-fsanitize=address"
KINDS = {
    "static": ("cc", ["-static"], "static"),
    "32-bit": ("cc", ["-m32"], "other-abi"),
    "musl": ("musl-gcc", [], "musl"),
    "gcc-asan": ("gcc", [ASAN], "sanitizer"),
    "clang-asan": ("clang", [ASAN], "sanitizer"),
    "asan-options": ("gcc", [ASAN, "-DOWN_ASAN_OPTIONS"], "sanitizer"),
}


def gaps_of(run, name):
    return sorted({gap.code for gap in run.recording.gaps(name) if gap.process})


@pytest.mark.parametrize("kind", KINDS)
def test_a_foreign_child_and_its_native_child(any_lab, build, steps, program, kind):
    compiler, flags, code = KINDS[kind]
    build.need(*flags, compiler=compiler)
    foreign = build("processes/foreign.c", *flags, compiler=compiler)
    script = f"leak 101 spawn-other [ {foreign} {program} leak 102 ]"
    no_kits = {"XDG_CACHE_HOME": any_lab.folder / "cache"}
    for no_perf in ("", "1"):
        run = any_lab.record(*steps(script), env=no_kits | {"FORKTAIL_NO_PERF": no_perf})

        assert (run.status, run.stdout, run.stderr) == (0, "foreign\ncode 7\n", "")
        assert sorted(owners(run)) == [101, 102]
        assert gaps_of(run, "foreign") == run.gap_codes() == [code]
        child = run.recording.tree("foreign")[0]
        assert (ending(child), child.argv[1:]) == ("code 7", (str(program), "leak", "102"))
        assert run.recording.process(owners(run)[102].parent).parent == child.id


def test_a_static_command(lab, build, witness):
    build.need("-static")
    folder = build("processes/foreign.c", "-static", compiler="cc").parent
    run = lab.record("foreign", env=witness | {"PATH": str(folder)})

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (7, "foreign\n", "", ["static"])


def test_a_static_child_named_by_a_relative_path(lab, build, witness):
    build.need("-static")
    shutil.copy(build("processes/foreign.c", "-static", compiler="cc"), lab.folder)
    run = lab.record("sh", "-c", "./foreign; true", env=witness)

    assert gaps_of(run, "foreign") == ["static"]


@pytest.fixture(scope="session")
def go_program(workshop):
    need("go")
    output = workshop / "gopher"
    command = ["go", "build", "-o", output, PROGRAMS / "processes/foreign.go"]
    cache = {"GOCACHE": os.path.expanduser("~/.cache/go-build"), "CGO_ENABLED": "0"}
    subprocess.run(command, check=True, env=cache | os.environ)
    return output


def test_a_go_child(any_lab, steps, go_program, witness):
    run = any_lab.record(*steps(f"fork [ exec other {go_program} ]"), env=witness)

    assert (run.stdout, run.stderr) == ("foreign\ncode 7\n", "")
    assert gaps_of(run, "gopher") == run.gap_codes() == ["static"]


def test_a_setuid_child(any_lab, build, steps, witness):
    if os.geteuid() or os.statvfs(any_lab.folder).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a folder that honours setuid")
    copy = shutil.copy(build("processes/foreign.c"), any_lab.folder)
    os.chown(copy, 65533, 65533)
    os.chmod(copy, 0o4755)
    run = any_lab.record(*steps(f"fork [ exec other {copy} ] fork [ leak 101 ]"), env=witness)

    assert (run.stdout, run.stderr, run.sizes()) == ("foreign\ncode 7\n", "", {101: 1})
    assert gaps_of(run, "foreign") == run.gap_codes() == ["setuid"]
    assert [ending(process) for process in run.recording.tree("foreign")] == ["code 7"]
