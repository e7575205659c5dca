"""The kit for each other architecture, at work in a whole emulated machine."""

import os
import platform
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from guests.machine import MODELS, Guest
from ports.checks import (
    CRASHES,
    FLAGS,
    check_crash,
    check_tracepoints,
    check_tree,
    gap_codes,
    own_functions,
)
from support.lab import PROGRAMS, Lab
from verdicts.lives import check_loosely

from forktail.kit.targets import THUMB_FLAGS

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

# The instruction set that the agent and libc are not in, and so the other frame pointer.
OTHER_SET = {"armv5": THUMB_FLAGS, "armv7": ("-marm",)}


def ways(arch):
    """For each, whether the program keeps its unwind tables, and its further flags."""
    found = {"tables": (True, []), "musl": (True, [])}
    if arch in OTHER_SET:
        found["no-tables"] = (False, [])
        found["other-set"] = (False, [*OTHER_SET[arch], "-fno-omit-frame-pointer"])
    return found


ARCHES = [arch for arch in MODELS if arch != platform.machine()]
on_every_guest = pytest.mark.parametrize("guest", ARCHES, indirect=True)
in_every_way = pytest.mark.parametrize(
    ("guest", "way"), [(arch, way) for arch in ARCHES for way in ways(arch)], indirect=["guest"]
)
on_32_bits = pytest.mark.parametrize("guest", list(OTHER_SET), indirect=True)
on_64_bits = pytest.mark.parametrize(
    "guest", [arch for arch in ARCHES if arch not in OTHER_SET], indirect=True
)


def prepare(guest):
    guest.add_kit("gnu")
    guest.add_kit("musl")
    usual = [*FLAGS, "-fasynchronous-unwind-tables"]
    usual += ["-mbranch-protection=standard"] if guest.arch == "aarch64" else []
    for way, (has_tables, flags) in ways(guest.arch).items():
        for name in ("tree", "events"):
            libc = "musl" if way == "musl" else "gnu"
            guest.add(f"ways/{way}/{name}", f"ports/{name}.c", *usual, *flags, libc=libc)
            if not has_tables:
                guest.drop_unwind_index(f"ways/{way}/{name}")
    for name in ("subject", "busy", "ask"):
        guest.add(name, f"guest/{name}.c", *usual)
    if guest.arch in OTHER_SET:
        guest.drop_unwind_index("busy")
        guest.add("no-way-back", "guest/no_way_back.c", *FLAGS, "-fno-unwind-tables")
    guest.add("lives", "verdicts/lives.c", *usual, "-ldl")
    guest.add("local.so", "verdicts/local.c", *usual, "-shared", "-fPIC")
    guest.add("crashes", "errors/crashes.c", *usual, "-fno-optimize-sibling-calls", "-ldl")
    guest.add("calls", "harm/calls.c", *usual)
    guest.add("service", "guest/service.c", *usual)
    guest.add("built-in", "heap/leaf_malloc.c", *usual, "-fno-builtin", "-rdynamic")
    if guest.arch not in OTHER_SET:
        own = [f"{PROGRAMS}/heap/own_malloc.c", "-DMAPPED_ARENA", "-fno-builtin"]
        guest.add("service-own", "guest/service.c", *usual, *own, "-rdynamic")


@pytest.fixture(scope="module")
def booted():
    return {}


@pytest.fixture
def guest(request, booted, workshop, build):
    """Each makes all of its recordings for the first test that needs it."""
    if request.param not in booted:
        booted[request.param] = None
        lab = Lab(Path(tempfile.mkdtemp(dir=workshop)), [], os.environ["XDG_CACHE_HOME"])
        try:
            prepare(guest := Guest(request.param, lab, build))
        except pytest.skip.Exception:
            del booted[request.param]
            raise
        guest.boot("launch", "attach", "harm")
        guest.boot("sample", own_time=True)
        booted[request.param] = guest
    assert booted[request.param], "it failed to boot for an earlier test"
    return booted[request.param]


@in_every_way
def test_leaks_of_a_process_tree(guest, way):
    check_tree(guest.open(f"tree-{way}"))


@on_every_guest
def test_crashes(guest):
    for mode in CRASHES:
        check_crash(guest.open(f"crashes-{mode}"), mode)


@in_every_way
def test_tracepoints(guest, way):
    check_tracepoints(guest.open(f"events-{way}"))


@on_32_bits
def test_debians_own_programs_have_whole_stacks(guest):
    recording = guest.open("shell")
    assert (recording.status, gap_codes(recording)) == (0, [])
    assert "200\n" in guest.said("shell")
    sites = recording.heap()
    assert len(sites) > 30 and [site.stack for site in sites if not site.complete] == []

    rows = guest.open("shell-cpu").hotspots()
    whole = sum(row.samples for row in rows if row.quality == "complete")
    assert whole > 30 and whole > 0.95 * sum(row.samples for row in rows)


def own_frames(row):
    return tuple(own_functions(row.stack, "busy")) if row.stack else ()


@on_every_guest
def test_stacks_and_verdicts(guest):
    recording = guest.open("subject")
    assert (recording.status, gap_codes(recording)) == (0, [])
    assert all(site.complete for site in recording.heap())
    lost = recording.leaks(kinds=["lost", "indirect"])
    ours = [(x.bytes, own_functions(x.stack, "subject")) for x in lost]
    assert ours == [
        (1005, ["lose", "main"]),
        (1003, ["lose", *["recurse"] * 301, "main"]),
        (1002, ["lose", "with_array", "main"]),
        (1002, ["lose", "with_array", "main"]),
        (1001, ["lose", "on_signal", "main"]),
    ]
    assert {1004, 2 * 65536} <= {leak.bytes for leak in recording.leaks(kinds=["reachable"])}


@on_every_guest
@pytest.mark.parametrize("mode", ["joined", "not_joined", "main_ends", "living", "merged"])
def test_what_threads_hold_and_leave(guest, mode):
    check_loosely(guest.open(f"lives-{mode}"), mode)


@on_every_guest
@pytest.mark.parametrize("name", ["cpu", "machine"])
def test_samples_by_perf_events(guest, name):
    recording = guest.open(name)
    assert recording.sampler.name != "ptrace"
    times = Counter()
    for row in recording.hotspots("busy"):
        times[row.quality, own_frames(row)] += row.cpu_ns
    top = dict(times.most_common(3))
    assert set(top) == {
        ("complete", ("leaf", "spin", "main")),
        ("complete", ("leaf", "spin", "on_signal", "main")),
        ("inferred", ("leaf", "spin", *["recurse"] * 401, "main")),
    }
    assert all(0.15e9 < ns < 0.45e9 for ns in top.values())  # each spins for 0.3 s of CPU time


@on_every_guest
def test_the_whole_machine_has_the_idle_processes_too(guest):
    recording = guest.open("machine")
    assert recording.attached
    assert {("/busy", "block"), ("/busy",)} <= {process.argv for process in recording.tree()}
    assert recording.tree("kthreadd")
    assert any(row.stack[0].module == "[kernel]" for row in recording.hotspots())


@on_every_guest
def test_the_ptrace_sampler_breaks_off_no_wait(guest):
    recording = guest.open("ptrace")
    assert (recording.status, recording.sampler.name) == (0, "ptrace")
    ours = [row for row in recording.hotspots() if "mix" in own_frames(row)]
    assert sum(row.samples for row in ours) > 3
    assert {(row.quality, own_frames(row)) for row in ours} <= {
        ("complete", (*stub, "mix", "main")) for stub in ([], ["clock@plt"], ["epoll_wait@plt"])
    }


@on_every_guest
@pytest.mark.parametrize("name", ["calls-exec", "calls-scanned"])
def test_no_stop_cuts_a_call_short(guest, name):
    recording = guest.open(name)
    assert [line for line in guest.said(name).splitlines() if "wrong" in line] == []
    assert "done" in guest.said(name).splitlines() and "call-cut" not in gap_codes(recording)
    assert recording.leaks(kinds=["reachable"])


@on_every_guest
def test_no_sample_cuts_a_read_short(guest):
    assert "16+0 records out" in guest.said("dd") and guest.open("dd").hotspots()


@on_every_guest
def test_blocked_threads(guest):
    threads = guest.open("snapshot").threads()
    assert {(thread.syscall, own_frames(thread)) for thread in threads} == {
        ("clock_nanosleep", ("block", "main")),
        ("futex", ("block_on_lock",)),
        ("ppoll" if guest.arch == "aarch64" else "pause", ("block_with_array",)),
    }


@on_every_guest
def test_samples_of_a_running_process(guest):
    rows = guest.open("attached-cpu").hotspots()
    ours = [row for row in rows if own_frames(row) == ("leaf", "spin", "main")]
    assert {row.quality for row in ours} == {"complete"}
    assert sum(row.samples for row in ours) > max(10, 0.8 * sum(row.samples for row in rows))


def check_service_is_unharmed(guest, name):
    assert guest.said(f"{name}-service").splitlines() == [*["ok"] * 9, "status 0"]


@on_64_bits
@pytest.mark.parametrize("name", ["service", "service-own"])
def test_an_attach_with_a_live_scan(guest, name):
    check_service_is_unharmed(guest, name)
    recording = guest.open(name)
    assert gap_codes(recording) == [] and all(site.complete for site in recording.heap())
    assert guest.said(f"{name}-scan").split()[:3] == ["ok", "1", "0"]  # one scanned, none failed
    assert [bool(scan.pause_ns) for scan in recording.scans()] == [True, True]
    leaks = recording.leaks(kinds=["lost", "reachable"])
    assert {(x.bytes, x.kind, own_functions(x.stack, name)[0]) for x in leaks if x.bytes > 999} == {
        (1001, "lost", "lose"),
        (1002, "lost", "lose"),
        (2001, "reachable", "keep"),
        (2002, "lost", "keep"),
        (2003, "reachable", "hang_on_early"),
    }


@on_every_guest
def test_live_scans_of_a_launched_process(guest):
    check_service_is_unharmed(guest, "launched")
    recording = guest.open("launched")
    assert [scan.cause for scan in recording.scans()] == [None, None]
    leaks = recording.leaks(kinds=["lost", "reachable"])
    assert {(leak.bytes, leak.kind) for leak in leaks if leak.bytes > 999} == {
        *((size, "lost") for size in (1001, 1002, 2002)),
        *((size, "reachable") for size in (2001, 2003)),
    }


@on_32_bits
def test_an_attach_of_the_agent_is_refused(guest):
    check_service_is_unharmed(guest, "service")
    assert "the agent cannot enter" in guest.said("service")


@on_every_guest
def test_an_allocator_in_the_executable(guest):
    recording = guest.open("built-in")
    assert recording.status == 0 and guest.said("built-in-alone") in guest.said("built-in")
    made = sum(site.allocations for site in recording.heap() if site.allocated_bytes == 100 * 1000)
    assert (made, gap_codes(recording)) == (
        (0, ["cannot-hook"]) if guest.arch in OTHER_SET else (1000, [])
    )


@on_32_bits
def test_a_function_that_keeps_no_return_address_cuts_its_stack(guest):
    recording = guest.open("no-way-back")
    (site,) = [site for site in recording.heap() if site.allocated_bytes == 1001]
    assert (site.complete, [frame.function for frame in site.stack]) == (False, ["last"])
    assert "-funwind-tables" in guest.report("heap", "no-way-back")
