"""A seccomp filter outlives an exec, and the next agent must know it."""

import ctypes.util
import os
import resource
import struct

import pytest
from processes.tools import owners
from support.lab import need

ALL_WAYS = "spawn [ leak 101 ] vfork [ leak 102 ] system [ leak 103 ] exec execve leak 104"
inline = pytest.mark.skipif(os.uname().machine != "x86_64", reason="it has x86-64's instruction")


@pytest.fixture(scope="session")
def hidden(build):
    return build("processes/hidden_filter.c", "-ldl")


def outcome(run):
    return run.status, run.stdout, run.stderr, sorted(owners(run, "lost")), run.gap_codes()


@pytest.mark.parametrize(
    "confine",
    [
        "seccomp harmless",
        "seccomp dispensable exec execv seccomp harmless exec execv",
        "seccomp long seccomp dispensable seccomp long",
        "seccomp nothing-yet",
    ],
)
def test_programs_below_a_filter_are_recorded(lab, steps, confine):
    run = lab.record(*steps(f"{confine} {ALL_WAYS}"))

    assert outcome(run) == (0, "", "", [101, 102, 103, 104], [])


def test_the_filter_of_another_thread_is_left_behind(lab, steps):
    run = lab.record(*steps("seccomp other-thread exec execv leak 101 say ran"))

    assert outcome(run) == (0, "ran\n", "", [101], [])


@pytest.mark.slow
def test_one_that_a_static_program_has_added_is_noticed(lab, build, steps):
    build.need("-static")
    static = build("processes/steps.c", "-Wno-unused-result", "-static", name="static")
    script = f"seccomp harmless exec other {static} seccomp deny-list exec other"
    run = lab.record(*steps(script), *steps("leak 101 say ran"))

    assert outcome(run)[:4] == (0, "ran\n", "", []) and run.recording.gaps("steps")


def test_filters_that_do_not_fit_the_environment_are_a_gap(lab, steps):
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, 512 << 10))

    script = "seccomp long seccomp long spawn [ say a ] system [ say b ] exec execv say c"
    run = lab.record(*steps(script), preexec_fn=limit)

    assert outcome(run)[:3] == (0, "a\nb\nc\n", "") and "seccomp" in run.gap_codes()


@pytest.mark.slow
def test_a_filter_of_libseccomp(lab, hidden, steps):
    if not ctypes.util.find_library("seccomp"):
        pytest.skip("missing tool: libseccomp")
    run = lab.record(hidden, "library", *steps("leak 101"))

    assert (run.status, run.gap_codes()) == (0, []) and 101 in run.sizes("lost")


def test_a_filter_of_a_vfork_child_is_its_own(lab, hidden, steps):
    run = lab.record(hidden, "vfork", *steps("leak 101"))

    assert outcome(run) == (3, "", "", [101, 103], [])


@inline
def test_a_filter_by_an_inline_call_does_not_kill(lab, hidden):
    assert outcome(lab.record(hidden, "inline")) == (3, "", "", [], ["seccomp"])


@inline
def test_a_filter_that_comes_to_light_leaves_no_signal_blocked(lab, hidden):
    assert lab.record(hidden, "harmless").stdout == "0\n"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["no-masks", "no-links"])
def test_the_next_programs_start_makes_no_forbidden_call(lab, hidden, kind):
    run = lab.record(hidden, "run", kind, "/bin/echo", "alive")
    assert (run.status, run.stdout) == (0, "alive\n")


@inline
def test_an_inline_fork_that_the_kernel_does_not_reveal_is_a_gap(lab, hidden, steps):
    run = lab.record(*steps(f"seccomp dispensable exec other {hidden} fork"))

    assert outcome(run) == (3, "", "", [103], ["unseen-fork"])


@pytest.mark.slow
def test_bubblewrap(lab, steps):
    need("bwrap")
    allow_everything = struct.pack("<HBBI", 6, 0, 0, 0x7FFF0000)
    (lab.folder / "filter").write_bytes(allow_everything)
    script = 'exec bwrap --bind / / --unshare-pid --proc /proc --seccomp 3 "$@" 3<filter'
    if lab.run("sh", "-c", script, "sh", "true").returncode:
        pytest.skip("this machine refuses namespaces")
    run = lab.record("sh", "-c", script, "sh", *steps("leak 101"))

    assert (run.status, run.stderr, run.sizes("lost", process="steps")) == (0, "", {101: 1})
