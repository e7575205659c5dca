"""A confined child runs unchanged. It is recorded or it is a gap, and never just absent."""

import shutil

import pytest
from processes.tools import ending, owners
from support.lab import FORKTAIL, Run

pytestmark = pytest.mark.slow

# Each leak has an exit code of its own, by which its process is found.
FORK = "fork [ leak 101 end exit 1 ]"
EXEC = "fork [ exec execv leak 102 end exit 2 ]"
SELF = "leak 103 end exit 3"
ALL = f"{FORK} {EXEC} {SELF}"


def skip_if_refused(lab, command):
    """Runs it without forktail. Many containers allow no namespaces."""
    plain = lab.run(*command)
    if "unshare" in plain.stderr:
        pytest.skip(f"this machine refuses: {plain.stderr.splitlines()[0]}")
    return plain


def outcomes(lab, command, env):
    """For the leaks 101, 102 and 103: the verdict, or else the codes of the process's gaps."""
    plain = skip_if_refused(lab, command)
    run = lab.record(*command, env=env)
    assert (run.status, run.stdout, run.stderr) == (plain.returncode, plain.stdout, "")
    assert plain.stderr == ""

    found = []
    for code in (1, 2, 3):
        if f"code {code}" in plain.stdout:
            (process,) = [p for p in run.recording.tree() if ending(p) == f"code {code}"]
            gaps = [gap.code for gap in run.recording.gaps(process.id) if gap.what != "processes"]
            lost = 100 + code in run.sizes("lost", process=process.id)
            found.append(" ".join(["lost"] * lost + gaps))
    return found


CASES = {
    "chroot": (f"unshare mount chroot . {FORK} {SELF}", ["no-proc", "no-proc"]),
    "net": (f"unshare net {ALL}", ["lost"] * 3),
    "user": (f"unshare user {ALL}", ["lost"] * 3),
    "pid": (f"unshare pid fork [ {ALL} ]", ["lost"] * 3),
    "allow-list": (f"seccomp allow-list {ALL}", ["seccomp"] * 3),
    "deny-list": (f"seccomp deny-list {ALL}", ["seccomp", "seccomp", "lost"]),
    "errno": (f"seccomp errno {ALL}", ["seccomp", "seccomp", "lost"]),
    "harmless": (f"seccomp harmless {ALL}", ["lost"] * 3),
    "strict": ("hold 9 seccomp strict leak 103 end exit-thread 3", ["seccomp"]),
    "ulimit-f": (f"ulimit -f 0 {ALL}", ["file-size-limit"] * 3),
    "ulimit-n": (f"ulimit -n 4 {ALL}", ["descriptor-limit"] * 3),
    "ulimit-v": (f"ulimit -v 6000000 {ALL}", ["table-full"] * 3),
}


@pytest.mark.parametrize("case", CASES)
def test_a_confined_child(any_lab, steps, witness, case):
    script, expected = CASES[case]
    assert outcomes(any_lab, steps(f"fork [ {script} ]"), witness) == expected


def test_pids_inside_a_namespace(lab, steps, witness):
    script = "unshare pid fork [ leak 101 fork [ leak 102 ] spawn [ leak 103 ] ]"
    skip_if_refused(lab, steps(script))
    run = lab.record(*steps(script), env=witness)

    found = owners(run)
    assert {size: p.ns_pid for size, p in found.items()} == {101: 1, 102: 2, 103: 3}
    assert all(process.pid > 3 for process in found.values())
    assert (found[101].parent, found[102].parent) == ("p1", found[101].id)
    assert (len(run.recording.tree()), run.gap_codes()) == (5, [])


def test_a_scan_does_not_use_up_a_new_pid_namespace(root_lab, steps):
    script = "hold 7 thread unshare pid exec execv fork [ leak 101 ]"
    skip_if_refused(root_lab, steps(script))
    run = root_lab.record(*steps(script))

    assert (run.status, run.stderr, run.gap_codes()) == (0, "", ["cannot-stop-threads"])
    assert owners(run)[101].ns_pid == 1


def test_a_static_child_inside_a_pid_namespace(lab, build, steps, witness):
    build.need("-static")
    foreign = build("processes/foreign.c", "-static", compiler="cc")
    script = f"unshare pid fork [ fork [ exec other {foreign} ] ]"
    skip_if_refused(lab, steps(script))
    run = lab.record(*steps(script), env=witness)

    assert [(p.argv, ending(p)) for p in run.recording.tree("foreign")] == [
        ((str(foreign),), "code 7")
    ]
    assert (len(run.recording.tree()), run.gap_codes()) == (4, ["static"])


def test_a_static_program_spawned_inside_a_pid_namespace(lab, build, steps, witness):
    build.need("-static")
    foreign = build("processes/foreign.c", "-static", compiler="cc")
    command = steps(f"unshare pid fork [ spawn-other [ {foreign} ] ]")
    skip_if_refused(lab, command)
    run = lab.record(*command, env=witness)

    assert [gap.code for gap in run.recording.gaps("foreign") if gap.process] == ["static"]
    assert len(run.recording.tree()) == 4


def test_equal_pids_in_two_namespaces(lab, steps):
    first = "unshare pid fork [ fork [ leak 101 create one await two end signal 9 ] create go ]"
    second = "await one unshare pid fork [ fork [ leak 102 create two await go end exit 4 ] ]"
    skip_if_refused(lab, steps("unshare pid"))
    run = lab.record(*steps(f"detach [ {first} ] fork [ {second} ]"))

    found = owners(run, "lost", "unfreed")
    ends = {size: (process.ns_pid, ending(process)) for size, process in found.items()}
    assert ends == {101: (2, "signal 9"), 102: (2, "code 4")}


def test_exec_after_chroot(lab, build, steps, witness):
    build.need("-static")
    shutil.copy(build("processes/foreign.c", "-static", compiler="cc"), lab.folder)
    command = steps("unshare mount chroot . exec other /foreign")
    skip_if_refused(lab, command)
    run = lab.record(*command, env=witness)

    assert (run.status, run.stdout, run.stderr) == (7, "foreign\n", "")
    assert run.gap_codes() == ["agent-unreadable"]


@pytest.mark.parametrize(
    ("confine", "code"), [("seccomp deny-list", "seccomp"), ("ulimit -f 0", "file-size-limit")]
)
def test_system_from_a_confined_process(lab, steps, witness, confine, code):
    run = lab.record(*steps(f"{confine} system [ leak 101 say ran ]"), env=witness)

    assert (run.status, run.stdout, run.stderr) == (0, "ran\n", "")
    blind = "no-perf" in [gap.code for gap in run.recording.gaps()]
    assert run.gap_codes() == ["unseen-children" if blind else code]


def test_a_filter_that_covers_forktail_too(lab, steps):
    """As in a container."""
    record = f"{FORKTAIL} record -q -o out --"
    inner = steps("leak 101 fork [ leak 102 ] exec execv leak 103")
    done = lab.run(*steps(f"seccomp harmless exec other {record}"), *inner)

    run = Run(done.returncode, done.stdout, done.stderr, lab.folder / "out")
    assert (run.status, sorted(owners(run, "lost")), run.gap_codes()) == (0, [101, 102, 103], [])
