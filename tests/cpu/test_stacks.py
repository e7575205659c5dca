"""Stacks reach the root through every kind of code, or say why not."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from cpu.tools import (
    MS,
    OPTIMISED,
    at,
    complete_share,
    functions,
    is_sampled,
    qualities,
    record,
    record_until_read,
    share,
    time_of,
    under,
)
from processes.tools import ending
from support.lab import PROGRAMS, need

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")


def remove_map(run):
    Path(f"/tmp/perf-{run.recording.tree()[0].pid}.map").unlink(missing_ok=True)


def in_generated_code(hotspots):
    return [h for h in hotspots if any(frame.module == "[generated]" for frame in h.stack)]


@pytest.mark.parametrize("flags", [(), ("-static",), ("-O0",), ("-no-pie", "-fcf-protection")])
def test_handlers_coroutines_and_threads(lab, build, flags):
    build.need(*flags)
    program = build("cpu/shapes.c", *OPTIMISED, *flags)
    run = record(lab, program, 30, "handler", "coroutine", "threaded", "vdso")
    hotspots = run.recording.hotspots()
    for path in (
        ("leaf", "on_signal", "handler", "main"),
        ("leaf", "coroutine_body"),
        ("leaf", "thread_body"),
        ("vdso", "main"),
    ):
        found = under(hotspots, *path)
        assert is_sampled(found, 30) and qualities(found) == {"complete"}, path
    assert complete_share(hotspots) > 0.98 and run.gap_codes() == []


def test_a_handler_on_its_own_stack(lab, shapes, sampler):
    run = record_until_read(lab, shapes, 80, "altstack", env=sampler)
    leaves = at(run.recording.hotspots(), "leaf")
    assert leaves == under(leaves, "leaf", "on_signal", "altstack", "main", "_start") != []
    assert qualities(leaves) == {"inferred"}  # the interrupted stack is not in the copy


def test_a_stack_too_deep_to_keep_says_so(lab, shapes):
    run = record_until_read(lab, shapes, 30, "abyss", flags=("-F", 200))
    leaves = at(run.recording.hotspots(), "leaf")
    assert {(each.quality, each.reason) for each in leaves} == {("truncated", "too-deep")}


def test_samples_of_a_deep_recursion_share_their_outer_frames(lab, build):
    """Whole stacks would take 8 KB a sample, on average."""
    run = record_until_read(lab, build("cpu/recursion.c", *OPTIMISED), 4000, flags=("-F", 999))
    assert (run.path / "trace/cpu").stat().st_size < 200_000
    assert max(len(each.stack) for each in run.recording.hotspots()) > 3000


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["symbols", "stripped"])
@pytest.mark.slow
def test_go(lab, flags):
    need("go")
    cache = {"GOCACHE": os.path.expanduser("~/.cache/go-build"), "CGO_ENABLED": "0"}
    command = ["go", "build", *flags, "-o", lab.folder / "gopher", PROGRAMS / "cpu/gopher.go"]
    subprocess.run(command, check=True, env=cache | os.environ)
    run = record(lab, "./gopher")

    hotspots = run.recording.hotspots()
    leaves = at(hotspots, "main.frameless")
    assert time_of(leaves) > 20 * MS and qualities(leaves) == {"complete"}
    assert {(functions(h)[1], functions(h)[-1].removesuffix(".abi0")) for h in leaves} == {
        ("main.worker", "runtime.goexit")
    }
    assert under(hotspots, "runtime.mallocgc", "main.litter", "main.worker")
    assert share([each for each in hotspots if each.reason], hotspots) < 0.03
    assert run.gap_codes() == []


@x86_only
def test_generated_code_with_frame_pointers_and_a_map(any_lab, build, sampler):
    run = record(any_lab, build("cpu/jit.c", *OPTIMISED), "named", env=sampler)
    remove_map(run)
    found = in_generated_code(run.recording.hotspots())
    assert found == under(found, "my generated code", "enter", "main")
    assert is_sampled(found, 150) and qualities(found) == {"complete"}
    assert at(found, "my generated code") and at(found, "called_back")
    assert "no-jit-names" not in run.gap_codes()


@x86_only
@pytest.mark.parametrize("kind", ["nameless", "stale"])
def test_generated_code_without_a_map_of_its_own_is_a_gap(lab, build, kind):
    run = record(lab, build("cpu/jit.c", *OPTIMISED), kind)
    remove_map(run)
    found = in_generated_code(run.recording.hotspots())
    assert found == under(found, None, "enter", "main") != []
    assert run.gap_codes() == ["no-jit-names"]


@x86_only
def test_a_cut_stack_is_never_a_root(lab, build):
    run = record(lab, build("cpu/jit.c", *OPTIMISED), "frameless")
    found = under(run.recording.hotspots(), "called_back")
    assert {(each.quality, each.reason) for each in found} == {("truncated", "no-unwind-info")}

    rows = lab.forktail("hotspots", "--top-down", "--min-percent", 5, run.path).stdout.splitlines()
    column = rows[2].index("FUNCTION")
    labels = [row[column:] for row in rows if re.match(r" *[\d.]+%", row)]
    roots = {label.split()[0] for label in labels if not label.startswith(" ")}
    assert roots - {"[unsampled]", "[system"} <= {"[truncated]", "main", "_start"}
    assert "no unwind tables" in labels[labels.index("[truncated]") + 1]


@pytest.mark.slow
def test_node(lab):
    need("node")
    source = """
        function inner(n) { let s = 0; for (let i = 0; i < n; i++) s += Math.sqrt(i); return s; }
        function outer() { return inner(200000) + 1; }
        // Node's start has stacks too deep for the copy, so it is kept to a twentieth of the run.
        const used = () => process.cpuUsage().user + process.cpuUsage().system;
        for (const end = 20 * used(); used() < end; ) outer();
    """
    run = record(lab, "node", "--perf-basic-prof", "--no-turbo-inlining", "-e", source, flags=())
    remove_map(run)
    hotspots = run.recording.hotspots()
    inner = [h for h in hotspots if re.search(r"\binner\b", "".join(map(str, functions(h)[:1])))]
    assert time_of(inner) > 50 * MS and complete_share(inner) > 0.97
    assert complete_share(hotspots) > 0.9


def test_a_32_bit_child_has_whole_stacks(any_lab, build, script, sampler):
    build.need("-m32")
    foreign = build("cpu/version.c", "-m32", "-DNAME=work")
    run = record(any_lab, *script(f"fork [ exec [ {foreign} ] ] join"), env=sampler)
    (child,) = run.recording.tree("version")
    hotspots = run.recording.hotspots(child.id)
    assert (run.status, run.stderr, ending(child)) == (0, "", "code 7")
    work = under(hotspots, "work", "main", "_start")
    assert share(work, hotspots) > 0.8 and qualities(work) == {"complete"}


def test_a_setuid_child_keeps_its_privilege_and_is_a_gap(any_lab, program, script, sampler):
    if os.geteuid() or os.statvfs(any_lab.folder).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a folder that honours setuid")
    copy = shutil.copy(program, any_lab.folder / "privileged")
    os.chown(copy, 65533, 65533)
    os.chmod(copy, 0o4755)
    steps = f"fork [ exec [ {copy} spin 80 exec [ id -u ] ] ] join spin 30"
    run = record(any_lab, *script(steps), env=sampler)

    assert (run.status, run.stdout, run.stderr) == (0, "65533\n", "")
    (child,) = run.recording.tree("privileged")
    assert child.origin == "exec" and under(run.recording.hotspots("p1"), "spin")
    if sampler and not any_lab.prefix:
        assert under(run.recording.hotspots(child.id), "spin", "main")
    else:
        codes = {gap.code for gap in run.recording.gaps() if gap.process == child.id}
        assert codes == {"ptrace-denied" if sampler else "privileged"}


def test_kernel_frames_lie_below_the_call_that_entered(root_lab, script):
    run = record(root_lab, *script("kernel 60"))
    found = under(run.recording.hotspots(), "spin_in_kernel", "main")
    in_kernel = [each for each in found if each.stack[0].module == "[kernel]"]
    assert share(in_kernel, found) > 0.8 and qualities(found) == {"complete"}
    named = [h for h in in_kernel if any("sys_read" in (f.function or "") for f in h.stack)]
    assert share(named, in_kernel) > 0.7 and run.gap_codes() == []
