from collections import Counter

import pytest
from attach.tools import Attach, changed_code, descriptors
from heap.allocators import private_ptmalloc
from heap.tallies import SHARED, clean, each
from support.lab import wait_until

import forktail


def verdicts(run):
    """Blocks by kind and size, less the service's first blocks and what libraries keep."""
    found = Counter()
    for leak in run.recording.leaks():
        caller = leak.stack[0]
        is_ours = "programs/" in (caller.file or "") and caller.function != "main"
        if is_ours or leak.kind in ("lost", "indirect"):
            found[leak.kind, leak.bytes // leak.blocks] += leak.blocks
    return found


def test_leaks_after_the_attach_are_found_without_an_exit(any_lab, start, attach, program):
    service = start(any_lab, program)
    service.tell("leak 900", "keep 901")
    recorder = attach(any_lab, service.pid, "--heap")
    service.tell("leak 1001", "keep 2001", "thread 1002", "leak-large 5000001")
    run = recorder.stop()

    assert (run.status, run.gap_codes(), run.recording.attached) == (0, [], True)
    assert verdicts(run) == each("lost", 1001, 1002, 5000001) + each("reachable", 2001)
    [leak] = [leak for leak in run.leaks() if leak.bytes == 1001]
    assert [frame.function for frame in leak.stack[:4]] == ["lose", "obey", "serve", "main"]
    assert leak.complete and "paused" in run.stderr and "before the attach" in run.stderr
    assert service.finish() == (0, "", "")


@pytest.mark.parametrize(
    "flags",
    ["", "-ljemalloc", "-ltcmalloc", "-lmimalloc", "-l:libjemalloc.a -lm", "private", "ptmalloc"],
)
def test_earlier_blocks_and_pointers_cause_no_false_leak(
    lab, build, build_service, start, attach, flags
):
    if flags == "private":
        flags = [build("heap/own_malloc.c", "-c", "-DMAPPED_ARENA", name="own.o")]
    elif flags == "ptmalloc":
        flags = private_ptmalloc(lab, build)
    else:
        build.need(*(flags := flags.split()))
    service = start(lab, build_service("-Wl,--no-as-needed", *flags))
    service.tell("keep 901")
    recorder = attach(lab, service.pid)
    service.tell("free", "hang 2001", "hang-large 2002", "free-early 2003", "pointers 3001")
    service.tell(*["leak 1001"] * 20)
    run = clean(recorder.stop())

    found = verdicts(run)
    # An allocator's own stale pointers are roots too, and may hide a few.
    assert found.pop(("lost", 1001)) + found.pop(("reachable", 1001), 0) == 20
    assert found == each("reachable", 2001, 2002, *[2003] * 16)
    by_pointers = [site for site in run.recording.heap() if site.allocated_bytes == 3001]
    assert [(site.allocations, site.live_bytes) for site in by_pointers] == [(1, 0)] * 2


def test_detach_restores_everything_and_attach_works_again(any_lab, start, attach, program):
    service = start(any_lab, program)
    before = descriptors(service.pid)
    for size in (1001, 1002, 1003):
        recorder = attach(any_lab, service.pid)
        assert "libc.so.6" in changed_code(service.pid)
        service.tell(f"leak {size}", "keep 2001")
        run = clean(recorder.stop())
        service.tell("free", "leak 900", "unhooked", "children")

        assert verdicts(run) == each("lost", size) + each("reachable", 2001)
        assert (changed_code(service.pid), descriptors(service.pid)) == (set(), before)
    with open(f"/proc/{service.pid}/maps") as maps:
        assert "/memfd:forktail " not in maps.read()


@pytest.mark.parametrize("name", ["plugin.so", "deep.so"])
def test_a_library_that_is_loaded_later(lab, build, start, attach, program, name):
    sizes = ("-DNAME=from_plugin", "-DSIZE=1001", "-DFRAME=8")
    service = start(lab, program)
    recorder = attach(lab, service.pid)
    service.tell(f"plugin {build('heap/plugin.c', *SHARED, *sizes, name=name)}")
    [leak] = clean(recorder.stop()).leaks("lost")

    assert (leak.bytes, leak.stack[0].function, leak.complete) == (1001, "from_plugin", True)


@pytest.mark.parametrize("env", [{}, {"FORKTAIL_NO_PERF": "1"}], ids=["perf", "proc"])
def test_children_from_before_and_after(any_lab, start, attach, program, env):
    service = start(any_lab, program)
    earlier = int(service.ask("fork"))
    recorder = attach(any_lab, service.pid, env=env)
    service.tell("leak 1001", "spawn 1002")
    later = int(service.ask("fork"))
    service.tell("leak 1003")
    run = clean(recorder.stop())

    owners = {leak.bytes: run.recording.process(leak.process) for leak in run.leaks()}
    assert sorted(owners) == [1001, 1002, 1003]
    assert (owners[1001].pid, owners[1003].pid) == (earlier, later)
    assert owners[1002].argv[1:] == ("leak", "1002") and owners[1002].end.code == 0
    assert not any(map(changed_code, (service.pid, earlier, later)))


def test_an_exit_while_attached_is_scanned_and_ends_the_recording(lab, start, attach, program):
    service = start(lab, program)
    recorder = attach(lab, service.pid, "--heap", "-q", "--fail-on-leak")
    service.tell("leak 1001", "keep 2001")
    assert service.finish() == (0, "", "")
    run = recorder.finish()

    assert (run.status, run.recording.ended_by, run.gap_codes()) == (23, "ended", [])
    assert verdicts(run) == each("lost", 1001) + each("reachable", 2001)


def test_a_child_that_was_launched_with_the_agent_can_be_attached_again(
    lab, start, attach, program
):
    service = start(lab, program)
    recorder = attach(lab, service.pid)
    child = int(service.ask("spawn-server"))
    service.tell("leak 1001")
    assert clean(recorder.stop()).sizes() == {1001: 1}

    recorder = attach(lab, child)
    service.tell("leak 1002", "spawn 1003")
    assert clean(recorder.stop()).sizes() == {1002: 1, 1003: 1}


def test_the_thread_keeps_its_dlerror(lab, start, attach, program):
    service = start(lab, program)
    service.tell("bad-dlopen")
    clean(attach(lab, service.pid).stop())

    service.tell("dlerror")


def test_only_chooses_among_those_attached_to(lab, start, attach, program):
    service = start(lab, program)
    recorder = attach(lab, service.pid, "--heap", "-q", "--skip", "service")
    service.tell("leak 1001")

    assert [process.heap for process in clean(recorder.stop()).recording.tree()] == ["skipped"]


def test_a_cgroup(root_lab, group, start, cleanup, program):
    first, second = start(root_lab, program), start(root_lab, program)
    (group / "cgroup.procs").write_text(str(first.pid))
    recorder = cleanup(Attach(root_lab, "--cgroup", group, "--heap", "-q"))
    first.tell("leak 1001")
    (group / "cgroup.procs").write_text(str(second.pid))
    wait_until(lambda: changed_code(second.pid))
    second.tell("leak 1002")
    run = recorder.stop()

    assert run.sizes() == {1001: 1, 1002: 1}
    assert run.gap_codes(first.pid) == []


def test_the_python_interface(lab, start, program):
    service = start(lab, program)
    recording = forktail.record(pids=service.pid, heap=True, duration=0, output=lab.new_path())

    assert [scan.cause for scan in recording.scans()] == [None]
    assert recording.recorded == ("heap",) and recording.attach_pause_ns > 0
