"""What `forktail stacks` says each thread waits for, and which waits are deadlocks."""

import fcntl
import os
import random
import re
import sys
from pathlib import Path

import pytest
from cpu.tools import thread_states
from processes.tools import children
from pythons.tools import Python
from support.lab import PROGRAMS, need, wait_until

import forktail
from forktail.recording.cpu.deadlocks import deadlocks

FILE, PIPE, ADDRESS = r"/.*/\w+", r"pipe:\[\d+\]", "0x[0-9a-f]+"


def crossed(first="left", second="right"):
    return {"a": ("mutex", second, "b"), "b": ("mutex", first, "a")}, "a b"


def with_child(wait, *members, **others):
    return {"a": ("child", r"pid \d+", "b"), "b": wait, **others}, " ".join(members)


# For each scene of waiters.c: by thread, a kind, a name, the owners and their state; then the
# threads that are deadlocked.
ANY_LIBC = {
    "recursive": crossed(),
    "checking": crossed(),
    "robust": crossed(),
    "join_main": ({"a": None, "b": ("join", r"thread \d+", "a")}, ""),
    "readers": ({"a": None, "c": ("rwlock", "table", "")}, ""),
    "own_lock": ({"a": ("lock", "handmade.*", "")}, ""),
    "local": ({"a": None}, ""),
    "full": with_child(("pipe-write", PIPE, "a"), "a", "b"),
    "helped": with_child(("pipe-write", PIPE, "a"), c=None),
    "chosen": with_child(("pipe-write", PIPE, "a"), "a", "b", c=None),
    "either": ({"a": ("child", "any child", "b c"), "b": ("pipe-write", PIPE, "a"), "c": None}, ""),
    "empty": with_child(("pipe-read", PIPE, "a"), "a", "b"),
    "writers": with_child(("pipe-read", PIPE, "a c"), c=None),
    "unclosed": ({"b": ("pipe-read", PIPE, "b")}, "b"),
    "handler": ({"b": ("pipe-read", PIPE, "b")}, ""),
    "fifo": ({"b": ("pipe-read", FILE, "b")}, ""),
    "vforked": ({"a": ("vfork", r"pid \d+", "b"), "b": ("pipe-write", PIPE, "a")}, "a b"),
    "flocked": with_child(("file-lock", FILE, "a"), "a", "b"),
    "posix": with_child(("file-lock", FILE, "a"), "a", "b", c=None),
    "ofd": ({"a": ("file-lock", FILE, "a")}, "a"),
}
GLIBC = ANY_LIBC | {
    "plain": crossed(),
    "heap": crossed(ADDRESS, ADDRESS),
    "across": crossed(ADDRESS, ADDRESS),
    "twice": ({"b": ("mutex", "left", "b")}, "b"),
    "held": ({"keep": None, "b": ("mutex", "left", "keep")}, ""),
    "forked": ({"a": None, "keep": None, "b": ("mutex", "left", "keep", "at-fork")}, "b"),
    "heir": ({"a": None, "heir": None, "b": ("mutex", "left", "a", "at-fork")}, ""),
    "timed": (crossed()[0], ""),
    "join": ({"a": ("join", r"thread \d+", "b"), "b": ("mutex", "left", "a")}, "a b"),
    "condition": ({"a": ("futex", "news", ""), "b": ("futex", "slots", "")}, ""),
    "writer": (
        {"a": ("rwlock", "table", "b"), "b": ("mutex", "left", "a"), "c": ("rwlock", "table", "b")},
        "a b",
    ),
}
MUSL = ANY_LIBC | {
    "plain": ({"a": ("mutex", "right", ""), "b": ("mutex", "left", "")}, ""),
    "condition": ({"a": None, "b": ("futex", "slots", "")}, ""),
}


def tree(pid):
    return [pid, *(each for child in children(pid) for each in tree(child))]


def settled(target, threads=0):
    """A thread that has said "ready" has only its last call to make. A vfork cannot be woken."""

    def is_asleep():
        states = [state for pid in tree(target.pid) for state, _ in thread_states(pid)]
        return len(states) >= threads and "R" not in states and states.count("D") <= 1

    wait_until(lambda: is_asleep() and is_asleep())
    return target


def check_scenes(lab, stage, scenes, *command):
    count = sum(len(threads) for threads, _ in scenes.values())
    target = settled(stage.start(lab, *command, *scenes).ready(count + 1))
    document = lab.json("stacks", target.pid)
    by_name = {each["thread_name"]: each for each in document["threads"]}
    names = {each["tid"]: name for name, each in by_name.items()}

    for scene, (threads, _) in scenes.items():
        for role, expected in threads.items():
            wait = by_name[f"{scene}.{role}"]["waits_for"]
            assert bool(wait) == bool(expected), (scene, role, wait)
            if expected:
                kind, name, owners, *state = expected
                assert wait["kind"] == kind and re.fullmatch(name, wait["name"]), (scene, wait)
                assert sorted(map(names.get, wait["owners"])) == [
                    f"{scene}.{each}" for each in owners.split()
                ]
                assert wait["owner"] == (wait["owners"][0] if len(owners.split()) == 1 else None)
                assert [wait["owner_state"]] == (state or [None])
                assert wait["timed"] == ((scene, role) == ("timed", "a"))
    assert sorted(sorted(map(names.get, tids)) for tids in document["deadlocks"]) == sorted(
        [f"{scene}.{role}" for role in roles.split()]
        for scene, (_, roles) in scenes.items()
        if roles
    )


def test_every_way_to_wait(lab, stage, build):
    check_scenes(lab, stage, GLIBC, build("cpu/waiters.c"))


@pytest.mark.slow
def test_as_an_ordinary_user(user_lab, stage, build):
    check_scenes(user_lab, stage, GLIBC, build("cpu/waiters.c"))


@pytest.mark.slow
def test_in_a_pid_namespace(root_lab, stage, build):
    need("unshare")
    check_scenes(root_lab, stage, GLIBC, "unshare", "--pid", "--fork", build("cpu/waiters.c"))


@pytest.mark.slow
def test_with_32_bits(lab, stage, build):
    build.need("-m32")
    check_scenes(lab, stage, GLIBC, build("cpu/waiters.c", "-m32"))


@pytest.mark.slow
def test_with_the_newest_glibc(lab, stage, build_newest):
    check_scenes(lab, stage, GLIBC, build_newest("cpu/waiters.c"))


@pytest.mark.slow
def test_with_musl(lab, stage, build):
    build.need(compiler="musl-gcc")
    check_scenes(lab, stage, MUSL, build("cpu/waiters.c", "-static", compiler="musl-gcc"))


def waits(recording):
    return [each.waits_for for each in recording.threads()]


@pytest.mark.parametrize("flags", [(), pytest.param(("-m32",), marks=pytest.mark.slow)])
def test_a_cycle_that_the_kernel_refused(lab, stage, build, flags):
    build.need(*flags)
    target = settled(stage.start(lab, build("cpu/waiters.c", *flags), "inherit").ready(2))
    recording = forktail.stacks(target.pid)
    kinds = {each.waits_for.kind: each for each in recording.threads()}
    if set(kinds) == {"refused"}:  # the kernel refuses both if they ask at the same instant
        assert recording.deadlocks() == sorted([each.tid] for each in recording.threads())
        return
    assert kinds["mutex"].waits_for.owner == kinds["refused"].tid
    assert recording.deadlocks() == [[kinds["refused"].tid, kinds["mutex"].tid]]


def test_an_owner_that_has_ended(lab, stage, build):
    target = stage.start(lab, build("cpu/waiters.c"), "ended").ready()
    wait_until(lambda: thread_states(target.pid) == [("S", 0)])
    recording = forktail.stacks(target.pid)
    (wait,) = waits(recording)
    assert (wait.name, wait.owner_state, recording.deadlocks()) == ("left", "ended", [[target.pid]])
    assert wait.owner not in (None, target.pid)


def test_a_mutex_that_was_freed_has_no_owner(lab, stage, build):
    target = settled(stage.start(lab, build("cpu/waiters.c"), "freed").ready())
    assert waits(forktail.stacks(target.pid))[1].owner == target.pid
    recording = forktail.stacks(settled(target.go().ready()).pid)
    wait = waits(recording)[1]
    assert (wait.kind, wait.owner, recording.deadlocks()) == ("lock", None, [])


@pytest.mark.slow
def test_a_file_lock_of_another_user(root_lab, user_lab, stage):
    need("flock")
    path = user_lab.folder / "lock"
    path.touch(0o644)
    with path.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        target = stage.start(user_lab, "flock", path, "true")
        wait_until(lambda: re.search(rf"-> .* {target.pid} ", Path("/proc/locks").read_text()))
        (thread,) = user_lab.json("stacks", settled(target).pid)["threads"]
    assert (thread["waits_for"]["name"], thread["waits_for"]["owner"]) == (str(path), os.getpid())


@pytest.mark.slow
def test_a_busy_program_has_no_deadlock(lab, stage, build):
    target = stage.start(lab, build("cpu/waiters.c"), *["ring"] * 8, "churn")
    target.ready(8 * 6 + 3 + 1)
    for _ in range(3):
        recording = forktail.stacks(target.pid)
        assert sum(each.kind == "pipe-read" for each in waits(recording) if each) > 8
        assert recording.deadlocks() == []


def test_the_text_starts_with_the_deadlock_and_nothing_is_woken(lab, stage, build):
    target = settled(stage.start(lab, build("cpu/waiters.c"), "plain", "full").ready(5))

    def switches():
        tasks = (task for pid in tree(target.pid) for task in Path(f"/proc/{pid}/task").iterdir())
        return [re.findall(r"switches:.*", (task / "status").read_text()) for task in tasks]

    before = switches()
    text = re.sub(r"\d{2,}", "N", lab.forktail("stacks", target.pid).stdout)
    assert switches() == before
    report, _, rest = text.partition("\npid N")
    assert report.startswith("Deadlock: 2 threads of ") and "Deadlock" not in rest
    assert "plain.a (N) waits for the mutex right, held by plain.b (N)\n    in cross at " in report
    assert "Deadlock: 2 threads of 2 processes\n  full.a (N) waits for its child full.b" in report
    assert "waits to write to pipe:[N], until full.a (pid N) reads it" in report
    assert "waits to read pipe:[N], until pid N (outside this tree) writes to it" in rest


@pytest.mark.slow
def test_a_stripped_program(lab, stage, build):
    target = settled(stage.start(lab, build("cpu/waiters.c", "-s"), "plain").ready(2))
    recording = forktail.stacks(target.pid)
    assert all(re.fullmatch(rf"waiters\+{ADDRESS}", each.name) for each in waits(recording))
    assert recording.deadlocks() == [[each.tid for each in recording.threads()]]


@pytest.mark.slow
def test_cpp(lab, stage, build):
    target = settled(stage.start(lab, build("cpu/waiters.cpp", "-std=c++17")).ready(), 3)
    recording = forktail.stacks(target.pid)
    _, a, b = (each.tid for each in recording.threads())
    assert [(each.name, each.owner) for each in waits(recording)] == [
        (f"thread {a}", a),
        ("bank::ledger+0x8", b),
        ("bank::rates", a),
    ]
    assert recording.deadlocks() == [[a, b]]


@pytest.mark.slow
def test_rust(lab, stage):
    need("rustc")
    assert lab.run("rustc", "-g", PROGRAMS / "cpu/waiters.rs").returncode == 0
    recording = forktail.stacks(settled(stage.start(lab, "./waiters").ready(), 3).pid)
    join, mutex, condition = waits(recording)
    assert (join.kind, join.owner) == ("join", recording.threads()[1].tid)
    assert (mutex.kind, mutex.name, mutex.owner) == ("mutex", "waiters::LEDGER", None)
    assert (condition.kind, recording.deadlocks()) == ("futex", [])


GIL_AND_MUTEX = """
import busy, threading, time
locked = threading.Event()
def work():
    busy.cling()
    locked.set()
    while True:
        time.sleep(0)
threading.Thread(target=work).start()
locked.wait()
print("ready", flush=True)
busy.cling()
"""


@pytest.mark.slow
def test_the_gil_and_a_mutex(lab, stage):
    env = Python(sys.executable).extension("busy", lab.folder)
    target = stage.start(lab, sys.executable, "-c", GIL_AND_MUTEX, env=env).ready()

    def look():  # the thread that wants the GIL is awake now and then
        recording = forktail.stacks(target.pid)
        return recording if recording.deadlocks() else None

    recording = wait_until(look)
    first, second = (each.tid for each in recording.threads())
    assert [(each.kind, each.owner) for each in waits(recording)] == [
        ("mutex", second),
        ("gil", first),
    ]
    assert recording.deadlocks() == [[first, second]]


def test_deadlocks_of_generated_graphs():
    """A thread is in one if all that it leads to are asleep, and lead back to it."""
    generator = random.Random(1)
    for _ in range(300):
        graph = {
            tid: generator.sample(range(9), generator.choice([0, 1, 1, 1, 2])) for tid in range(8)
        }
        leads = {tid: {tid, *graph.get(tid, ())} for tid in range(9)}
        for middle in leads:
            for found in leads.values():
                found |= leads[middle] if middle in found else set()
        expected = {
            frozenset(leads[tid]) for tid in graph if all(tid in leads[each] for each in leads[tid])
        }
        assert sorted(map(sorted, deadlocks(graph))) == sorted(map(sorted, expected))
    ring = {tid: [(tid + 1) % 20_000] for tid in range(20_000)}
    assert deadlocks(ring) == [list(ring)]
