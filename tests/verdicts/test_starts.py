"""Without perf events, a child is recorded or is a gap, however it was started."""

import platform
import sys

import pytest
from support.kits import install_kit
from support.lab import need, wait_until

import forktail

NO_PERF = {"FORKTAIL_NO_PERF": "1"}
GATE = ["-q", "--fail-on-leak"]
SOURCE = "verdicts/starts.c"
KNOWN = ["wordexp", "backquotes", "system", "popen", "forkpty", "syscall-clone", "syscall-clone3"]
KNOWN += ["clone", "clone-vfork", "clone-vm", "clone-return", "inline-fork"]


@pytest.fixture(scope="session")
def starts(build):
    """Lazy binding would leave a copy of the registers on a clone's stack, which is static."""
    return build(SOURCE, "-lutil", "-pthread", "-Wl,-z,now")


def record_each(lab, program, ways, env=NO_PERF):
    script = "; ".join(f"{program} {way} wait" for way in ways)
    return lab.record("sh", "-c", script, flags=[*GATE, "--only", "starts"], env=env)


@pytest.mark.parametrize("env", [NO_PERF, {}], ids=["no-perf", "perf"])
def test_every_known_way_with_an_empty_environment(any_lab, starts, env):
    run = record_each(any_lab, starts, KNOWN, env)

    assert (run.status, run.sizes("lost"), run.gap_codes()) == (23, {7001: len(KNOWN)}, [])


@pytest.mark.parametrize("env", [NO_PERF, {}], ids=["no-perf", "perf"])
def test_pidfd_spawn(lab, build_newest, env):
    run = record_each(
        lab, build_newest(SOURCE, "-lutil", "-pthread"), ["pidfd_spawn", "pidfd_spawnp"], env
    )

    assert (run.status, run.sizes("lost"), run.gap_codes()) == (23, {7001: 2}, [])
    assert len(run.recording.tree("starts")) == 2 * 3


def test_a_program_that_tests_for_pidfd_spawn_gets_the_true_answer(lab, starts):
    command = starts, "has-pidfd_spawn"
    assert lab.record(*command).status == lab.run(*command).returncode


@pytest.mark.slow
def test_wordexp_still_assigns(lab, starts):
    run = lab.record(starts, "assignment", "wait", flags=GATE, env=NO_PERF)

    assert (run.status, run.stdout, run.gap_codes()) == (24, "value\n", ["unseen-children"])


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("inline", "wait"),
        pytest.param("inline", "inline", marks=pytest.mark.slow),
        ("inline", "inline-then-more"),
        ("inline", "never"),
        ("inline-exec", "wait"),
        pytest.param("inline", "syscall", marks=pytest.mark.slow),
        pytest.param("inline-exec", "inline", marks=pytest.mark.slow),
        pytest.param("inline-exec", "never", marks=pytest.mark.slow),
        pytest.param("clone-vfork-inline", "wait", marks=pytest.mark.slow),
        ("self", "wait"),
    ],
)
def test_an_unknown_way_never_passes(lab, starts, start, end):
    run = lab.record(starts, start, end, flags=GATE, env=NO_PERF)

    assert (run.status, run.sizes("lost")) == (24, {})


def test_an_unknown_child_of_a_process_that_is_not_selected(lab, starts):
    script = f"{starts} inline inline; true"
    run = lab.record(
        "sh", "-c", script, flags=[*GATE, "--skip", "starts", "--skip", "sh"], env=NO_PERF
    )

    (gap,) = [gap for gap in run.recording.gaps() if gap.may_hide_leaks]
    assert (gap.code, gap.count) == ("unseen-children", 1)
    assert run.recording.process(gap.process).argv[1:] == ("inline", "inline")


def test_an_unknown_way_that_keeps_the_environment_is_recorded(lab, starts):
    script = "; ".join(f"{starts} inline {end} keep" for end in ("wait", "inline", "never"))
    run = lab.record("sh", "-c", script, flags=[*GATE, "--only", "starts"], env=NO_PERF)

    assert (run.status, run.sizes("lost"), run.gap_codes()) == (23, {7001: 3}, [])


@pytest.mark.slow
def test_an_unknown_orphan_that_the_collector_cannot_adopt(lab, starts):
    run = lab.record(starts, "inline", "never", flags=["-q", "--background"], env=NO_PERF)
    wait_until(lambda: forktail.open(run.path).ended_by)

    assert run.gap_codes() == ["unseen-children"]


@pytest.mark.slow
@pytest.mark.timeout(600)  # it may have to build the kit
def test_musl(lab, build):
    if platform.machine() != "x86_64":
        pytest.skip("the kit is for x86")
    lab.env["XDG_CACHE_HOME"] = str(lab.folder / "cache")
    install_kit("x86_64-musl", lab.env["XDG_CACHE_HOME"], agent_only=True)
    program = build(SOURCE, compiler="musl-gcc")
    run = record_each(lab, program, KNOWN)

    assert (run.status, run.sizes("lost")[7001], run.gap_codes()) == (23, len(KNOWN), [])
    assert lab.record(program, "inline", "inline", flags=GATE, env=NO_PERF).status == 24
    assert lab.record(program, "harmless", env=NO_PERF).gap_codes() == []


def test_children_that_hide_nothing_are_no_gap(lab, starts):
    run = lab.record(starts, "harmless", flags=[*GATE, "--only", "starts"], env=NO_PERF)

    assert (run.status, run.gap_codes()) == (0, [])


def play(lab, starts, scenes):
    flags = [*GATE, "--only", "starts"]
    run = lab.record(starts, "scene", *scenes.split(), flags=flags, env=NO_PERF)
    return run.status, run.gap_codes()


@pytest.mark.parametrize("scene", ["subreaper", "subreaper-inline"])
def test_an_orphan_that_a_subreaper_takes_is_no_gap(lab, starts, scene):
    assert play(lab, starts, scene) == (0, [])


@pytest.mark.parametrize("scenes", ["handler killed", "killed-no-info", "killed-looked-at"])
def test_a_killed_fork_child_is_no_gap(lab, starts, scenes):
    assert play(lab, starts, scenes) == (0, [])


@pytest.mark.parametrize(
    ("known", "unknown"),
    [
        ("shells handler", "stranger"),
        ("unreaped-shell handler", "stranger"),
        ("shells", "stranger-inline"),
        ("unreaped-grandchild", "stranger-inline"),
    ],
)
def test_a_known_child_does_not_stand_for_an_unknown_one(lab, starts, known, unknown):
    assert play(lab, starts, known) == (0, [])
    assert play(lab, starts, f"{known} {unknown}")[0] == 24


@pytest.mark.parametrize("scene", ["long-system", "long-popen", "failed-spawns"])
def test_a_failed_spawn_is_no_gap_and_hides_none(lab, starts, scene):
    assert play(lab, starts, scene) == (0, [])
    assert play(lab, starts, f"{scene} stranger")[0] == 24


def test_a_clone_that_shares_memory_and_returns_is_no_gap(lab, starts):
    assert play(lab, starts, "clone-vm-return") == (0, [])


def test_a_vfork_child_that_is_killed_before_its_exec_is_no_gap(lab, starts):
    assert play(lab, starts, "vfork-killed") == (0, [])
    assert play(lab, starts, "vfork-killed stranger")[0] == 24


THREADED = """
import os, subprocess, threading
def work():
    for _ in range(10):
        subprocess.run(["true"]), os.system("true"), os.popen("true").close()
        try:
            os.posix_spawn("/missing", ["missing"], {})
        except OSError:
            pass
threads = [threading.Thread(target=work) for _ in range(4)]
[each.start() for each in threads], [each.join() for each in threads]
threading.Thread(target=threading.Event().wait, daemon=True).start()
os.execvp("sh", ["sh", "-c", "true & true"])
"""
JAVA = """class Main { public static void main(String[] words) throws Exception {
    for (int i = 0; i < 5; i++) new ProcessBuilder("true").start().waitFor();
    new ProcessBuilder("true").start();
}}"""
ORDINARY = {
    "bash": ["bash", "-c", "(true | cat) & echo $(true) <(true); sleep 9 & kill $!; wait; true &"],
    "make": ["make", "-j4"],
    "python": [sys.executable, "-c", THREADED],
    "java": ["java", "Main.java"],
    "strace": ["strace", "-f", "-o", "/dev/null", sys.executable, "-c", THREADED],
    "unshare": ["unshare", "-Urpf", "sh", "-c", "true | cat; (exit 0); (exit 0) & true"],
    "setsid": ["setsid", "-f", "sh", "-c", "true & true"],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_programs_have_no_unknown_children(lab, name):
    need(ORDINARY[name][0])
    (lab.folder / "Makefile").write_text("all: a b c d\na b c d:\n\ttrue $(shell true) | cat\n")
    (lab.folder / "Main.java").write_text(JAVA)
    run = lab.record(*ORDINARY[name], flags=["-q", "--cpu"], env=NO_PERF)

    assert (run.status, len(run.recording.tree()) > 3) == (0, True)
    assert {"unseen-children", "no-agent"}.isdisjoint(run.gap_codes())
