"""--memcheck's watchpoints find what meets no guard page, and a sound program never sees a trap."""

import pytest
from cpu.tools import PTRACE
from errors.kernel import has_watchpoints
from errors.marks import mark, told
from heap.tallies import slowly

pytestmark = pytest.mark.skipif(not has_watchpoints(), reason="the machine has no watchpoints")

FLAGS = ("-q", "--memcheck")
SOUND = [
    "handles_traps",
    "blocks_traps",
    "delays_traps",
    "forbids_calls",
    "debugs_child",
    "handles_traps_late",
    "debugs_program",
    "blocks_by_syscall",
    "drops_signal_stacks",
    "execs_in_handler",
]


@pytest.mark.parametrize(
    ("level", "env"), [("-O2", {}), pytest.param("-O0", PTRACE, marks=pytest.mark.slow)]
)
def test_an_access_beside_the_newest_block_has_its_line(lab, build, level, env):
    run = lab.record(build("errors/watched.c", level), "mistakes", flags=(*FLAGS, "--cpu"), env=env)
    errors = run.recording.errors()

    assert (run.status, run.stdout) == (0, "done\n")
    assert sorted((mark(e.stack), e.kind, e.access, e.offset) for e in errors) == [
        ("in_heir", "overflow", "read", 13),
        ("in_thread", "overflow", "read", 13),
        ("reads_before", "underflow", "read", -2),
        ("reads_double", "overflow", "read", 24),
        ("reads_padding", "overflow", "read", 13),
        ("reads_unguarded_end", "overflow", "read", 48),
        ("skips_one", "overflow", "read", 24),
        ("writes_before", "underflow", "write", -24),
        ("writes_padding", "overflow", "write", 14),
    ]
    assert {(e.noticed, e.count, mark(e.allocated_stack)) for e in errors} == {
        ("at-once", 1, "make")
    }


@pytest.mark.parametrize("mode", ["loads_words", *slowly(*SOUND)])
def test_a_sound_program_does_not_notice(lab, build, mode):
    run = lab.record(build("errors/watched.c", "-O2"), mode, flags=FLAGS)

    assert (run.status, run.stdout, told(run)) == (0, "done\n", [])


@pytest.mark.parametrize(("mode", "count"), [("loads_words", 2), ("blocks_traps", 1)])
def test_the_coverage_line_counts_watched_blocks(lab, build, mode, count):
    run = lab.record(build("errors/watched.c", "-O2"), mode, flags=FLAGS)

    assert f" and {count} had watchpoints" in lab.forktail("errors", run.path).stdout


def test_a_sound_load_is_not_blamed_for_an_earlier_write(lab, build):
    run = lab.record(build("errors/watched.c", "-O2"), "reads_damage", flags=FLAGS)

    assert {(mark(e.stack), e.noticed) for e in run.recording.errors()} == {
        ("frees_damaged", "at-free")
    }
