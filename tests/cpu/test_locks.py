"""Contended locks: what they are called, who waited, and who held them."""

import contextlib
import json
import re
import shutil

import pytest
from cpu.tools import PTRACE, Stage, interrupt, record
from format.test_samples import unpack
from support.lab import PROGRAMS, Lab, need, wait_until
from support.readers import events_read_by

import forktail
from forktail.model.frames import Frame
from forktail.model.locks import LockStack
from forktail.wording import locks as words

OFF_CPU = ("--off-cpu", "-F", 99)
CPP = ("cpu/locks.cpp", "-std=c++20")
NAMED = {
    "plain": ("mutex", 1, "hold_plain"),
    "orphaned": ("mutex", 1, None),
    "written": ("rwlock", 2, "hold_written"),
    "perused": ("rwlock", 1, None),
    "shop::outer": ("mutex", 1, "spin_with_both"),
    "shop::inner": ("mutex", 1, "spin_with_both"),
    "shop::catalogue": ("rwlock", 1, "hold_catalogue"),
}
"""The kind, the number of waiting threads, and the holder."""
LOCKS, WAITERS, HELD = 13, 14, 11
"""In locks.cpp, until it is told to go on."""


def names(stack):
    return [(frame.function or "").partition("(")[0] for frame in stack]


def known(lock):
    return [it for it in lock.holders if it.tids]


def waiters(*locks):
    return {tid for lock in locks for it in lock.waiters for tid in it.tids}


def await_locks(live, *, threads, held):
    def has_them():
        locks = forktail.open(live.path).locks()
        return len(waiters(*locks)) >= threads and sum(map(bool, map(known, locks))) >= held

    wait_until(has_them, 60)


def record_kinds(lab, program, *flags, **options):
    with contextlib.closing(Stage()) as stage:
        live, target = stage.launch(lab, program, flags=(*OFF_CPU, *flags), **options)
        target.ready()
        await_locks(live, threads=WAITERS, held=HELD)
        if "--heap" in flags:
            target.go().ready()
            await_locks(live, threads=WAITERS + 1, held=HELD + 1)
        return live.finish()


def check_named(locks):
    by_name = {lock.name: lock for lock in locks}
    for name, (kind, threads, holder) in NAMED.items():
        lock = by_name[name]
        assert (lock.kind, len(waiters(lock))) == (kind, threads), name
        assert bool(known(lock)) == bool(holder), name
        assert all(holder in names(it.stack) for it in known(lock)), name
    for lock in locks:
        assert sum(it.wait_ns for it in lock.waiters) == lock.wait_ns
        assert sum(it.wait_ns for it in lock.holders) == lock.wait_ns


@pytest.fixture(scope="module")
def desk(workshop, tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("locks"), [], tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def kinds(desk, build):
    return record_kinds(desk, build(*CPP), "--heap")


def test_variables_name_their_locks_and_idle_threads_have_none(kinds):
    locks = kinds.recording.locks()
    check_named(locks)
    # An idler takes its condition variable's mutex for a moment, and malloc has locks too.
    lasting = [it for it in locks if it.wait_ns > locks[0].wait_ns / 20 and it.kind != "lock"]
    assert len(lasting) <= LOCKS + 1
    idle = re.compile("condition_variable|latch|atomic|future|barrier|sem_wait|join")
    frames = (name for it in locks for at in it.waiters for name in names(at.stack)[:6])
    assert not list(filter(idle.search, frames))
    assert locks == sorted(locks, key=lambda lock: -lock.wait_ns)


def test_a_snapshot_does_not_take_a_count_of_two_for_a_lock(lab, stage, build):
    target = stage.start(lab, build(*CPP)).ready()
    kinds = []

    def has_all_three():
        waits = (it.waits_for for it in forktail.stacks(target.pid).threads() if it.waits_for)
        kinds[:] = (it.kind for it in waits if re.search("barrier|two", it.name))
        return len(kinds) == 3

    wait_until(has_all_three)
    assert kinds == ["futex"] * 3


def test_a_lock_in_the_heap_has_its_block_even_if_the_memory_is_reused(kinds):
    found = {
        (names(it.allocated_stack)[0], it.block_offset): it
        for it in kinds.recording.locks()
        if it.allocated_stack
    }
    inside = {("in_block", offset) for offset in (48, 904, 800_000, 4_000_000)}
    assert set(found) == inside | {("make_first", 0), ("make_second", 0)}
    first, second = found["make_first", 0], found["make_second", 0]
    assert first.address == second.address and waiters(first).isdisjoint(waiters(second))


def test_the_holder_of_a_shared_lock_may_be_in_another_process(kinds):
    parent, child = kinds.recording.tree()
    (lock,) = (it for it in kinds.recording.locks() if it.holders[0].tids == (child.pid,))
    assert (lock.process, lock.name) == (parent.id, f"mutex at {lock.address:#x}")
    assert "hold_in_child" in names(lock.holders[0].stack)
    assert kinds.recording.locks(child.id) == []


def test_the_report_and_its_json(desk, kinds):
    text = desk.forktail("locks", kinds.path, "--top", 99).stdout
    assert re.search(
        r"plain  mutex.*\n.*\n.*want_plain at .*\n.*\n.* keep at .* < hold_plain", text
    )
    assert re.search(r"perused  rwlock(.*\n){4}.*100.0%.*\[unknown\]  readers", text)
    assert "mutex allocated by make_second at locks.cpp:" in text

    document = desk.json("locks", kinds.path, "--top", 2)
    assert [it["name"] for it in document["locks"]] == [
        it.name for it in kinds.recording.locks(top=2)
    ]
    first = document["locks"][0]
    assert {"process", "allocated_stack", "wait_ns"} < set(first)
    assert first["waiters"][0]["wait_ns"] and first["holders"][0]["stack"][0]["function"]


@pytest.mark.slow
def test_the_summary_the_tables_and_another_reader(desk, kinds):
    summary = desk.forktail("report", kinds.path).stdout
    assert re.search(r"^Locks: .* for written, held by keep < hold_written$", summary, re.M)
    assert len(desk.json("report", kinds.path)["locks"]) == len(kinds.recording.locks())
    sql = """SELECT name, list_contains(functions, 'spin_with_both()') AS spins
        FROM locks JOIN lock_stacks l USING (lock_id) JOIN stacks USING (stack_id)
        WHERE role = 'holder' AND name LIKE 'shop::%' GROUP BY ALL ORDER BY name"""
    rows = json.loads(desk.forktail("query", "--json", sql, kinds.path).stdout)["rows"]
    spins = {row["name"]: row["spins"] for row in rows}
    assert spins == {"shop::catalogue": False, "shop::inner": True, "shop::outer": True}
    assert {"forktail:lock", "forktail:lock_samples"} <= set(
        events_read_by(desk, kinds, "babeltrace2")
    )


@pytest.mark.slow
@pytest.mark.parametrize("variables", [{}, PTRACE], ids=["perf", "ptrace"])
def test_an_ordinary_user_attaches_to_waits_that_have_begun(user_lab, stage, build, variables):
    target = stage.start(user_lab, build(*CPP)).ready()
    live = stage.attach(user_lab, target, *OFF_CPU, env=variables)
    await_locks(live, threads=WAITERS, held=HELD)
    run = interrupt(live)
    check_named(run.recording.locks())
    assert set(run.gap_codes()) <= {"polled"}
    assert target.go().ready().go().process.wait() == 0


@pytest.mark.slow
def test_stopping_a_main_thread_that_holds_a_lock_does_no_harm(user_lab, stage, build):
    live, _ = stage.launch(user_lab, build("cpu/main_holder.c"), flags=(*OFF_CPU, "--heap"))

    def is_caught_in_its_call():
        holders = (it for lock in forktail.open(live.path).locks() for it in lock.holders)
        return any("draw" in names(it.stack)[1:] for it in holders)

    wait_until(is_caught_in_its_call, 60)
    await_locks(live, threads=2, held=1)
    run = live.finish()
    assert (run.status, run.gap_codes()) == (0, [])
    found = {(lock.kind, bool(known(lock))) for lock in run.recording.locks()}
    assert found == {("mutex", True), ("lock", False)}


@pytest.mark.slow
def test_a_holder_is_not_stopped_at_the_cost_of_a_new_threads_call(lab, build):
    run = record(lab, build("cpu/hiring_holder.c"), flags=OFF_CPU)
    assert (run.stdout, run.recording.locks()[0].name) == ("0\n", "busy")


@pytest.mark.slow
def test_a_stripped_binary_gives_a_module_and_an_offset(lab, build):
    need("strip", "nm")
    program = shutil.copy(build(*CPP), lab.folder / "bare")
    offset = int(re.search(r"(\w+) B written\n", lab.run("nm", program).stdout)[1], 16)
    lab.run("strip", program)
    locks = record_kinds(lab, program).recording.locks()
    (lock,) = (it for it in locks if it.name == f"bare+{offset:#x}")
    assert (lock.kind, lock.module, len(waiters(lock))) == ("rwlock", str(program), 2)


@pytest.mark.slow
def test_rust_has_waiters_but_no_holders(lab, stage):
    need("rustc", "strip")
    assert lab.run("rustc", "-O", PROGRAMS / "cpu/locks.rs").returncode == 0
    lab.run("strip", "locks", "-o", "bare")
    live, target = stage.launch(lab, "sh", "-c", "exec 3<&0; ./bare <&3 & ./locks", flags=OFF_CPU)
    target.ready(2)
    await_locks(live, threads=3, held=0)
    wait_until(lambda: forktail.open(live.path).lock_gaps())
    recording = live.finish().recording

    found = {
        (it.name.partition("+")[0], it.kind, name)
        for it in recording.locks("locks")
        for at in it.waiters
        for name in names(at.stack)
        if name.startswith("locks::")
    }
    assert found == {
        ("locks::LEDGER", "rust-mutex", "locks::post"),
        ("locks::PRICES", "rust-rwlock", "locks::quote"),
        ("locks::PRICES", "rust-rwlock", "locks::reprice"),
    }
    lasting = [it for it in recording.locks() if it.kind != "lock"]
    assert len(lasting) == 2 and not any(map(known, lasting))
    assert [gap.process for gap in recording.lock_gaps()] == [recording.tree("bare")[-1].id]


@pytest.mark.slow
def test_the_shares_and_the_holders_of_two_locks(lab, stage, build):
    """Load changes the waits, so the truth is what the program measured. Each run has about 400
    samples, so the bounds are over four standard errors."""
    program, seconds = build("cpu/two_locks.c"), 4
    runs = [
        stage.launch(lab, program, way, microseconds, seconds, flags=OFF_CPU)
        for way in ("spin", "sleep")
        for microseconds in (2000, 25)
    ]
    misses = []
    for live, target in runs:
        on_long, on_short, _ = map(int, target.line().split())
        locks = {it.name: it for it in live.finish().recording.locks()}
        long, short = locks["long_lock"], locks["short_lock"]
        for lock, holder in ((long, "hold_long"), (short, "hold_short")):
            assert known(lock)
            assert not [names(it.stack) for it in known(lock) if holder not in names(it.stack)]
        share = long.wait_ns / (long.wait_ns + short.wait_ns)
        misses.append(share - on_long / (on_long + on_short))
    assert max(map(abs, misses)) <= 0.12 and abs(sum(misses) / len(misses)) <= 0.05, misses


def test_a_critical_section_is_named_by_what_has_most_of_its_time():
    def held(ns, *functions):
        stack = tuple(Frame(name, "/src/app.c", 1, "/app", 0) for name in functions)
        return LockStack(ns, (1,), "complete", stack)

    spread = [held(3, "hash", "rebuild", "main"), held(2, "copy", "rebuild", "main")]
    spread += [held(2, "sort", "rebuild", "main"), held(4, "insert", "main")]
    assert words.main_path(words.callers(spread, by_line=False)) == "rebuild < main"
    assert words.main_path([]) is None


def test_a_recording_without_locks_says_what_to_do(lab, tmp_path):
    done = lab.forktail("locks", unpack("version-1-running", tmp_path) / "attached")
    assert done.returncode == 2 and "record again with --off-cpu" in done.stderr
    with pytest.raises(forktail.InputError, match="release that did not record locks"):
        forktail.open(unpack("version-1", tmp_path) / "recording").locks()


def test_the_sample_of_the_format(tmp_path):
    check_named(forktail.open(unpack("version-1-locks", tmp_path) / "locks").locks())
