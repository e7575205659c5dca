"""However a process is started, its leaks are found once, in that process."""

import pytest
from processes.tools import outline, owners

STARTS = ["fork", "_Fork", "clone", "raw-clone", "vfork", "spawn", "spawnp", "system", "popen"]
EXECS = ["execv", "execvp", "execve", "execvpe", "execl", "execlp", "execle", "fexecve"]
EXECS += ["execveat", "syscall", "thread"]


def ancestors(run, process):
    while process.parent:
        process = run.recording.process(process.parent)
        yield process.id


def test_every_start_three_levels_deep(any_lab, steps, witness):
    bases = range(1000, 1000 + 20 * len(STARTS), 10)
    script = "leak 100"
    for base, way in zip(bases, STARTS * 2, strict=True):
        script += " clearenv" * (base == bases[len(STARTS)])
        script += f" {way} [ leak {base} {way} [ leak {base + 1} {way} [ leak {base + 2} ] ] ]"
    run = any_lab.record(*steps(script), env=witness)

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (0, "", "", [])
    found = {size: process for size, process in owners(run).items() if process.name == "steps"}
    assert sorted(found) == [100, *(base + level for base in bases for level in range(3))]
    assert len({process.pid for process in found.values()}) == len(found)
    leakers = {process.id: size for size, process in found.items()}
    for base in bases:
        line = [leakers[id] for id in ancestors(run, found[base + 2]) if id in leakers]
        assert line == [base + 1, base, 100]
    assert all(process.end for process in run.recording.tree())


def test_env_i(any_lab, steps, witness):
    run = any_lab.record("env", "-i", *steps("leak 101 spawn [ leak 102 ]"), env=witness)

    assert (run.sizes(process="steps"), run.gap_codes()) == ({101: 1, 102: 1}, [])
    assert outline(run) == ["env exec", " steps code 0", "  steps exec", "   steps code 0"]


def test_leak_then_exec_keeps_both_images(any_lab, steps, witness):
    script = " ".join(
        f"fork [ clearenv leak {1000 + n} exec {way} leak {2000 + n} ]"
        for n, way in enumerate(EXECS)
    )
    run = any_lab.record(*steps(script), env=witness)

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (0, "", "", [])
    found = owners(run, "lost")
    assert len(found) == 2 * len(EXECS)
    assert len(run.recording.tree()) == 1 + 2 * len(EXECS)
    for n, way in enumerate(EXECS):
        before, after = found[1000 + n], found[2000 + n]
        assert (before.end.exec, before.id, before.pid) == (after.id, after.parent, after.pid), way
        assert (after.argv[1:], after.end.code) == (("leak", str(2000 + n)), 0), way
        assert after.name == "steps", way


@pytest.mark.parametrize(("end", "kind"), [("exit 0", "lost"), ("signal 9", "unfreed")])
def test_a_failed_exec_leaves_no_trace(lab, steps, witness, end, kind):
    script = f"leak 101 bad-exec /missing bad-exec missing bad-exec /dev/null leak 102 end {end}"
    run = lab.record(*steps(script), env=witness)

    assert len(run.recording.tree()) == 1
    assert run.sizes("lost", "unfreed") == run.sizes(kind) == {101 + 102: 1}


def test_a_parents_blocks_are_not_charged_to_its_children(any_lab, steps, witness):
    script = "leak 101 hold 102 fork [ release leak 103 ] fork [ release ] fork [ ]"
    run = any_lab.record(*steps(script), env=witness)

    live = {site.live_bytes: site.process for site in run.recording.heap()}
    assert live == {101: "p1", 102: "p1", 103: "p2"}
    assert (run.sizes(), run.gap_codes()) == ({101: 1, 103: 1}, [])


@pytest.mark.parametrize(
    "shape",
    ["fork [ setsid detach [ await go close-range {} ] ] create go", "daemon close-each {}"],
    ids=["double-fork", "daemon"],
)
def test_a_daemon_that_closes_everything(any_lab, steps, witness, shape):
    work = "create a create b create c create d leak 102 fork [ leak 103 ] spawn [ leak 104 ] "
    work += "list /proc/self/fd list /proc/self/task"
    run = any_lab.record(*steps(f"leak 101 {shape.format(work)}"), env=witness)

    written = [(any_lab.folder / name).read_text() for name in "abcd"]
    assert written == ["", "0 1 2 3\nthread\n", "", ""]
    found = owners(run)
    assert (run.status, sorted(found), run.gap_codes()) == (0, [101, 102, 103, 104], [])
    assert found[101].id in ancestors(run, found[102])
    assert all(process.end for process in run.recording.tree())


def test_workers_that_drop_root(root_lab, steps, witness):
    script = "fork [ drop-root thread leak 101 fork [ leak 102 ] system [ leak 103 ] "
    script += "exec execv leak 104 ]"
    run = root_lab.record(*steps(script), env=witness, umask=0o77)

    assert (run.stdout, run.stderr, run.gap_codes()) == ("", "", [])
    assert sorted(owners(run, "lost")) == [101, 102, 103, 104]
