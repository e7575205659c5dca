"""Programs for i386, for musl and for glibc 2.17, which an x86-64 machine runs natively."""

import contextlib
import os
import platform
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from attach.tools import Service, tracer
from ports.checks import CRASHES, check_crash, check_tracepoints, check_tree, own_functions
from ports.tools import EVENTS, HEAP, KITS, other_libc, record, record_quietly, sysroot_flags
from processes.tools import owners, state
from support.kits import build_kit, install_kit
from support.lab import Run, wait_until
from verdicts.lives import check_loosely

import forktail
from forktail import kit
from forktail.installation import COLLECTOR, native_file

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="they are x86 programs"),
]

TARGETS = [*KITS, "glibc-2.17"]


@pytest.mark.parametrize("target", TARGETS)
def test_the_tree_is_exact(kit_lab, build_for, target):
    check_tree(record_quietly(kit_lab, HEAP, build_for(target, "ports/tree.c")))


@pytest.mark.parametrize("target", TARGETS)
def test_crashes(kit_lab, build_for, target):
    program = build_for(target, "errors/crashes.c", "-fno-optimize-sibling-calls", "-ldl")
    for mode in CRASHES:
        check_crash(record(kit_lab, HEAP, program, mode).recording, mode)


@pytest.mark.parametrize(
    ("target", "exact"),
    [
        ("glibc-2.17", ["joined", "detached", "not_joined"]),
        ("x86_64-musl", ["joined"]),
    ],
)
def test_what_threads_hold_and_leave(kit_lab, build_for, target, exact):
    kit_lab.env["LIBRARY"] = str(build_for(target, "verdicts/local.c", "-shared", "-fPIC"))
    program = build_for(target, "verdicts/lives.c", "-ldl")
    for mode in [*exact, "living", "merged", "given_stack", "held_by_libc"]:
        check_loosely(record_quietly(kit_lab, HEAP, program, mode), mode, exact)


@pytest.mark.parametrize("target", TARGETS)
def test_tracepoints_are_exact(kit_lab, build_for, target):
    check_tracepoints(record_quietly(kit_lab, EVENTS, build_for(target, "ports/events.c")))


@pytest.mark.parametrize("target", ["i386-gnu", "i386-musl", "x86_64-musl"])
def test_on_an_old_kernel(old_kernel, kit_lab, build_for, target):
    check_tree(record_quietly(old_kernel.lab("3.4"), HEAP, build_for(target, "ports/tree.c")))
    assert ("i386-sockets" in old_kernel.refused) == target.startswith("i386")


def test_on_a_kernel_with_only_64_bit_time(old_kernel, kit_lab, build_for):
    """Without threads, since this glibc itself needs the old futex."""
    command = [build_for("i386-gnu", "ports/relay.c"), 101]
    run = record(old_kernel.lab("99.0"), HEAP, *command, *command)

    assert (run.status, run.gap_codes(), sum(run.sizes().values())) == (0, [], 2)
    assert all(process.start_ns >= run.recording.start_ns for process in run.recording.tree())
    assert old_kernel.refused == {"time32"}


@pytest.mark.parametrize("target", TARGETS)
def test_the_rest_of_libc(kit_lab, build_for, target):
    run = record(kit_lab, HEAP, build_for(target, "ports/libc.c"))

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (3, "", "", [])
    ours = {x.bytes: own_functions(x.stack, "libc") for x in run.leaks() if x.bytes > 3000}
    assert ours == {
        3001: ["lose", "before_main"],
        3002: ["formatted", "main"],
        3003: ["aligned", "main"],
        3004: ["lose", "once", "main"],
        3005: ["lose", "on_thread_exit"],
        3006: ["lose", "at_exit"],
        3007: ["lose", "on_signal", "main"],
    }
    assert all(site.complete for site in run.recording.heap("libc"))
    assert [leak.bytes for leak in run.leaks("reachable")].count(3008) == 1
    assert [process.end.code for process in run.recording.tree() if not process.end.exec] == [3, 5]


def test_musls_loader_as_the_command(kit_lab, build_for):
    program = build_for("i386-musl", "ports/relay.c")
    run = record(kit_lab, HEAP, other_libc("ld-musl-i386.so.1"), program, 101)

    (leak,) = run.leaks()
    assert (leak.complete, own_functions(leak.stack, "relay")) == (True, ["lose", "main"])


def test_operator_new_on_i386(kit_lab, build_for):
    if not Path("/usr/lib32/libstdc++.so.6").exists():
        pytest.skip("missing tool: g++-multilib")
    recording = record_quietly(kit_lab, HEAP, build_for("i386-gnu", "ports/operators.cpp"))

    leaks = recording.leaks(kinds=["lost", "indirect", "possible"])
    lost = {leak.bytes: (leak.allocator, leak.stack[0].function) for leak in leaks}
    assert lost == {101: ("_Znwm", "main"), 102: ("_Znam", "main")}


def test_a_mixed_tree(kit_lab, build_for):
    """Each starts the next with an empty environment."""
    order = ["x86_64-gnu", *KITS, "glibc-2.17", "i386-musl", "i386-gnu", "x86_64-gnu"]
    command = []
    for number, target in enumerate(order):
        command += [build_for(target, "ports/relay.c"), 101 + number]
    run = record(kit_lab, HEAP, *command)

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (0, "", "", [])
    found = {size: process.exe for size, process in owners(run).items()}
    assert found == dict(zip(command[1::2], map(str, command[::2]), strict=True))


@pytest.mark.parametrize("target", KITS)
def test_without_its_kit_a_child_is_a_gap(bare_lab, build_for, target):
    """The other agents are there, and must not disturb it."""
    for other in set(KITS) - {target}:
        install_kit(other, bare_lab.env["XDG_CACHE_HOME"], agent_only=True)
    native, foreign = (build_for(each, "ports/relay.c") for each in ("x86_64-gnu", target))
    run = record(bare_lab, HEAP, native, 101, foreign, 102)

    assert (run.status, run.stdout, run.stderr, run.sizes()) == (0, "", "", {101: 1})
    (gap,) = (gap for gap in run.recording.gaps() if gap.process)
    assert f"forktail kit --target {target} " in gap.remedy


@pytest.mark.parametrize(
    ("target", "gaps", "lost"), [("x86_64-musl", [], {101: 1}), ("i386-gnu", ["not-ported"], {})]
)
def test_a_scan_of_a_running_process(kit_lab, build_for, target, gaps, lost):
    run = record(kit_lab, [*HEAP, "--duration=0.5"], build_for(target, "ports/relay.c"), 101, "-")

    assert (run.status, run.stderr, run.gap_codes(), run.sizes()) == (0, "", gaps, lost)


@pytest.mark.parametrize(("target", "gaps"), [("x86_64-musl", []), ("i386-gnu", ["cannot-hook"])])
def test_an_allocator_in_the_executable(kit_lab, build_for, target, gaps):
    run = record(kit_lab, HEAP, build_for(target, "ports/relay.c", "-DOWN_MALLOC"), 101)

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (0, "", "", gaps)
    assert [site.allocated_bytes for site in run.recording.heap()] == ([] if gaps else [101])


@pytest.fixture
def blocked(build_for):
    started = []

    def start(target):
        started.append(subprocess.Popen([build_for(target, "ports/busy.c"), "0"]))
        wait_until(lambda: state(started[-1].pid) == "S")
        return started[-1].pid

    yield start
    for process in started:
        assert process.poll() is None
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    ("target", "cause"), [("i386-gnu", "architecture"), ("x86_64-musl", "musl")]
)
def test_an_attach_of_the_agent_is_refused(kit_lab, root_lab, blocked, target, cause):
    done = kit_lab.forktail("record", "--heap", "-p", blocked(target), "--duration=1")

    assert done.returncode == 125
    assert cause in done.stderr and "launch it under forktail" in done.stderr


def assert_samples_are_whole(recording):
    samples = Counter()
    for row in recording.hotspots():
        samples[row.quality, *own_functions(row.stack, "busy")[-2:]] += row.samples
    whole = samples["complete", "spin", "main"], samples["complete", "spin", "in_thread"]
    assert min(whole) > 0.4 * samples.total() and sum(whole) > 0.97 * samples.total(), samples


def test_samples_of_musl(lab, build_for):
    assert_samples_are_whole(
        record_quietly(lab, ["--cpu"], build_for("x86_64-musl", "ports/busy.c"))
    )


def collect(lab, folder, *arguments):
    """With the kit alone, as on a device."""
    path = lab.new_path()
    done = lab.run(Path(folder) / "forktail-collect", "-o", path, *arguments)
    return Run(done.returncode, done.stdout, done.stderr, path)


@pytest.mark.parametrize("target", ["i386-gnu", "i386-musl"])
def test_the_collector_for_i386(lab, build_for, target):
    tree, events, busy = (build_for(target, f"ports/{x}.c") for x in ("tree", "events", "busy"))

    check_tree(collect(lab, build_kit(target), *HEAP, "--", tree).recording)
    check_tracepoints(collect(lab, build_kit(target), *EVENTS, "--", events).recording)
    assert_samples_are_whole(collect(lab, build_kit(target), "--cpu", "--", busy).recording)


def scan_storm(lab, build_for, mode, count, stall=None):
    """Returns the causes for which its scans failed."""
    maker = build_for("i386-gnu", "attach/maker.c", "-shared", "-fPIC")
    flags = ["-msse2", "-mfpmath=sse", "-ffloat-store", "-Wno-psabi"]
    storm, path = build_for("i386-gnu", "attach/storm.c", *flags), lab.new_path()
    collector = [build_kit("i386-gnu") / "forktail-collect", "--heap", "-o", path]
    with contextlib.closing(Service(lab, *collector, "--", storm, mode, maker)) as service:
        if stall:
            stat = Path(f"/proc/{service.own_pid}/stat").read_text()
            parent = int(stat.rpartition(")")[2].split()[1])
            tracing = subprocess.Popen([stall, str(parent)])
            wait_until(lambda: tracer(parent))
        for _ in range(count):
            forktail.control(path, "scan")
        if mode == "sums":
            os.kill(service.own_pid, signal.SIGTERM)
        assert service.finish()[0] == 0
    assert not stall or tracing.wait() == 0
    recording = forktail.open(path)
    assert recording.leaks(service.own_pid, kinds=["lost"]) == []
    return [scan.cause for scan in recording.scans(service.own_pid)]


def test_the_collector_for_i386_scans_a_running_process(lab, build_for):
    assert scan_storm(lab, build_for, "threads", 5) == [None] * 5


def test_an_i386_thread_goes_back_by_itself_if_the_collector_stalls(lab, build, build_for):
    causes = scan_storm(lab, build_for, "sums", 1, build("ports/stall.c"))

    assert causes == [None]


def test_the_collector_for_i386_scans_at_the_end(lab, build_for):
    command = build_for("i386-gnu", "ports/relay.c"), 101, "-"
    run = collect(lab, build_kit("i386-gnu"), *HEAP, "--duration=0.5", "--", *command)

    assert (run.status, run.gap_codes(), run.sizes()) == (0, [], {101: 1})


def test_the_collector_for_i386_cannot_attach_the_agent(root_lab, blocked):
    run = collect(
        root_lab, build_kit("i386-gnu"), "--heap", "-p", blocked("i386-gnu"), "--duration=1"
    )

    assert run.status == 125 and "its architecture" in run.stderr


def test_an_agent_from_a_toolchain_with_glibc_2_17(lab, build_for):
    compiler = ["cc", *sysroot_flags(other_libc("glibc-2.17"))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(lab.folder))
        folder = kit.build("x86_64-gnu", cc=compiler, agent_only=True)
    shutil.copy(native_file(COLLECTOR), folder)

    check_tree(collect(lab, folder, *HEAP, "--", build_for("glibc-2.17", "ports/tree.c")).recording)


def test_coroutines_on_i386(kit_lab, build_for):
    """A coroutine's stack within the thread's own must not hide the frames below it."""
    run = record(kit_lab, HEAP, build_for("i386-gnu", "heap/running.c", "-w"), "nested_in_thread")

    assert (run.gap_codes(), run.sizes("reachable")[2001]) == ([], 1)


@pytest.mark.parametrize("target", ["i386-gnu", "x86_64-musl"])
def test_malloc_in_a_handler_that_interrupts_malloc(kit_lab, build_for, target):
    run = record(kit_lab, HEAP, build_for(target, "heap/signals.c"), "own")

    sites = [
        site for site in run.recording.heap() if site.allocated_bytes == 701 * site.allocations
    ]
    assert sum(site.allocations for site in sites) == int(run.stdout.split()[1])
    assert [site.stack for site in sites if not site.complete] == []
