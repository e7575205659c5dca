"""--memcheck: what it finds, and that it leaves a correct program and its figures alone."""

import os
import platform

import pytest
from errors.kernel import has_guard_markers
from errors.marks import mark, told
from heap.tallies import SHARED, clean, each, made, verdicts
from support.kits import install_kit
from verdicts import lives

FLAGS = ("-q", "--memcheck")
VENDORS = ["jemalloc", "tcmalloc", "mimalloc"]
MIB = 1024


@pytest.fixture
def stray(lab, build):
    """The one error of a mode. The program must have gone on to its end."""

    def run(mode, size=48, *wrapper):
        done = lab.record(*wrapper, build("errors/strays.c"), mode, size, flags=FLAGS)
        assert (done.status, done.stdout) == (0, "done\n")
        (error,) = done.recording.errors()
        assert (error.size, mark(error.allocated_stack)) == (size, "make")
        return error

    return run


@pytest.fixture
def correct(lab, build):
    def run(mode, *wrapper, flags=FLAGS):
        done = lab.record(*wrapper, build("errors/moved.c"), mode, flags=flags)
        assert (done.status, done.stdout.split()[-1:], told(done)) == (0, ["done"], [])
        return done

    return run


def gist(error):
    return error.kind, error.access, error.offset, error.noticed, mark(error.stack)


@pytest.mark.parametrize("size", [0, 48, 4096, 200_000, 3_000_000])
def test_a_read_past_a_block_is_caught_at_its_instruction(stray, size):
    assert gist(stray("reads_past", size)) == ("overflow", "read", size, "at-once", "reads_past")


def test_a_loop_through_the_padding_is_one_error(stray):
    assert gist(stray("runs_past", 13)) == ("overflow", "write", 16, "at-once", "runs_past")


def test_a_call_that_meets_a_guard_is_one_error(stray):
    error = stray("prints_far_past")

    assert (error.kind, error.count, mark(error.stack)) == ("overflow", 1, "prints_far_past")


def test_a_sites_second_block_is_guarded_before(stray):
    assert gist(stray("reads_before")) == ("underflow", "read", -1, "at-once", "reads_before")


@pytest.mark.parametrize(
    ("mode", "size", "access", "offset", "freed"),
    [
        ("reads_freed", 48, "read", 3, "release"),
        ("reads_freed", 3_000_000, "read", 3, "release"),
        ("writes_freed", 200_000, "write", 8, "release"),
        ("uses_old_place", 48, "read", 0, "resize"),
        ("clears_quarantined", 48, "write", 0, "release"),
    ],
)
def test_a_use_after_free_has_three_stacks(stray, mode, size, access, offset, freed):
    error = stray(mode, size)

    assert gist(error) == ("use-after-free", access, offset, "at-once", mode)
    assert mark(error.freed_stack) == freed


@pytest.mark.parametrize(
    ("mode", "kind", "access", "offset"),
    [
        ("copies_past", "overflow", "write", 13),
        ("prints_past", "overflow", "write", 13),
        ("gets_past", "overflow", "write", 13),
        ("measures_past", "overflow", "read", 13),
        ("copies_from_before", "underflow", "read", -4),
        ("reads_file_past", "overflow", "write", 13),
    ],
)
def test_libcs_functions_are_checked_to_the_byte(stray, mode, kind, access, offset):
    assert gist(stray(mode, 13)) == (kind, access, offset, "at-once", mode)


@pytest.mark.parametrize(
    ("mode", "size", "expected"),
    [
        ("writes_padding", 13, ("overflow", "write", 13, "at-free", "release")),
        ("writes_before_kept", 48, ("underflow", "write", -2, "at-scan", None)),
        ("spills_into_next", 48, ("overflow", "write", 48, "at-free", "release")),
        ("writes_quarantined", 48, ("use-after-free", "write", 20, "at-scan", None)),
        ("writes_until_reuse", 48, ("use-after-free", "write", 20, "at-reuse", "churn")),
    ],
)
def test_a_write_that_meets_no_guard_shows_later(stray, mode, size, expected):
    assert gist(stray(mode, size)) == expected


@pytest.mark.parametrize(
    "mode", ["in_thread", "in_handler", "with_own_handler", "with_signals_blocked"]
)
def test_wherever_it_happens(stray, mode):
    assert gist(stray(mode)) == ("overflow", "read", 48, "at-once", "reads_past")


def test_a_fork_child_knows_what_its_parent_has_freed(stray):
    error = stray("in_worker")

    assert (error.process, mark(error.stack)) == ("p2", "read_inherited")
    assert (error.kind, mark(error.freed_stack)) == ("use-after-free", "release")


def test_every_block_of_a_small_process_has_a_guard(stray):
    if not has_guard_markers():
        pytest.skip("needs Linux 6.13")
    expected = ("use-after-free", "read", 3, "at-once", "reads_late_freed")

    assert gist(stray("reads_late_freed")) == expected


def test_a_bad_free_is_reported_and_ignored(stray):
    twice, interior = stray("frees_twice"), stray("frees_interior")

    assert (twice.kind, mark(twice.stack)) == ("double-free", "frees_twice")
    assert mark(twice.freed_stack) == "release"
    assert (interior.kind, interior.offset) == ("invalid-free", 8)


@pytest.mark.parametrize("mode", ["busy", "promises", "grows", "calls_kernel", "protects"])
def test_a_correct_program_does_not_notice(correct, mode):
    assert correct(mode).recording.guarding().guarded_blocks


@pytest.mark.parametrize("vendor", VENDORS)
def test_on_another_allocator(build, stray, correct, vendor):
    build.need(f"-l{vendor}")
    preload = ("env", f"LD_PRELOAD=lib{vendor}.so")

    assert stray("reads_freed", 48, *preload).kind == "use-after-free"
    assert not correct("extensions", *preload).leaks()


@pytest.mark.parametrize("vendor", [None, *VENDORS])
def test_figures_and_verdicts_are_as_without_it(lab, build, vendor):
    linking = ("-Wl,--no-as-needed", f"-l{vendor}") if vendor else ()
    build.need(*linking)
    program = build("heap/family.cpp", *linking)
    plain, checked = (clean(lab.record(program, "everything", flags=f)) for f in (["-q"], FLAGS))

    assert (made(checked), verdicts(checked)) == (made(plain), verdicts(plain))
    assert checked.recording.usage()[0].peak_bytes == plain.recording.usage()[0].peak_bytes
    assert told(checked) == []
    assert checked.recording.guarding().zoned_blocks >= made(plain).total() - 2


def test_a_quarantined_block_is_no_root_in_a_fork_child(lab, build):
    run = clean(lab.record(build("heap/forks.c"), "generations", flags=FLAGS))

    assert verdicts(run, "p2") == each("lost", 2003, 2005) + each("reachable", 2001, 2002, 2004)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="libc's frames are roots elsewhere")
def test_a_thread_that_waits_in_a_checked_function_hides_no_leak(lab, build):
    run = lab.record(build("verdicts/lives.c", "-ldl"), "waiting", flags=FLAGS)

    assert lives.verdicts(run.recording) == lives.EXPECTED["waiting"]


def test_a_child_that_is_not_followed_can_free_what_it_inherits(correct):
    correct("hands_down", flags=(*FLAGS, "--no-follow-fork"))


def test_it_says_how_much_was_guarded(lab, build):
    run = lab.record(build("errors/strays.c"), "writes_quarantined", flags=FLAGS)
    guarding = run.recording.guarding()

    assert guarding.blocks == guarding.zoned_blocks == run.recording.usage()[0].allocations
    assert guarding.sites == guarding.guarded_sites == len(run.recording.heap())
    assert 256 < guarding.guarded_blocks < guarding.blocks / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "guards", "mappings"),
    [("greedy", 32768, 10_000), ("greedy_without_markers", 8192, 20_000)],
)
def test_memory_and_mappings_have_their_bounds(root_lab, correct, mode, guards, mappings):
    run = correct(mode)
    resident, used = map(int, run.stdout.split()[:2])

    assert guards - 10 <= run.recording.guarding().guarded_sites <= guards + 10
    assert resident < (192 + 32 + 40) * MIB  # guarded blocks, the quarantine, and all else
    assert used < mappings


def test_an_allocator_of_the_programs_own_is_a_gap(lab, build):
    library = build("heap/own_malloc.c", *SHARED, "-DSTATIC_ARENA", name="libown.so")
    preload = ("env", f"LD_PRELOAD={library}")
    run = lab.record(*preload, build("heap/family.cpp"), "everything", flags=FLAGS)

    assert (run.status, run.gap_codes(), told(run)) == (0, ["no-memcheck"], [])


@pytest.mark.parametrize(
    ("flags", "refusal"),
    [
        (("--heap-sample", "4K", "true"), "leave --heap-sample out"),
        (("-p", os.getpid()), "cannot attach"),
    ],
)
def test_what_it_cannot_go_with(lab, flags, refusal):
    done = lab.forktail("record", "--memcheck", "-o", lab.new_path(), *flags)

    assert done.returncode and refusal in done.stderr


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.skipif(platform.machine() != "x86_64", reason="they are x86 programs")
@pytest.mark.parametrize("target", ["i386-gnu", "x86_64-musl"])
def test_on_other_targets(lab, build, target):
    flags, compiler = (("-m32",), "cc") if target == "i386-gnu" else ((), "musl-gcc")
    build.need(*flags, compiler=compiler)
    lab.env["XDG_CACHE_HOME"] = str(lab.folder / "cache")
    install_kit(target, lab.env["XDG_CACHE_HOME"], agent_only=True)

    def errors(source, mode, options=FLAGS):
        program = build(f"errors/{source}.c", *flags, compiler=compiler)
        run = lab.record(program, mode, flags=options)
        assert run.recording.usage()[0].allocations
        assert options != FLAGS or run.stdout == "done\n"
        return told(run)

    for mode in ("busy", "promises", "grows", "calls_kernel", "protects", "hands_down"):
        assert errors("moved", mode) == []
    for mode in ("reads_past", "measures_past", "prints_past"):
        assert errors("strays", mode) == [("overflow", mode, "make")]
    assert errors("strays", "in_worker") == [("use-after-free", "read_inherited", "make")]
    assert errors("bad_frees", "correct", ["-q"]) == []
    assert errors("bad_frees", "twice", ["-q"]) == [("double-free", "second", "make")]


@pytest.mark.parametrize("mode", ["resizes_protected", "resizes_sparse", "advises"])
def test_pages_that_the_program_manages_itself(correct, mode):
    assert correct(mode).gap_codes() == []
