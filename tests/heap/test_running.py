import pytest
from heap.tallies import clean, each, verdicts


@pytest.fixture
def running(build):
    return build("heap/running.c", "-O2")


def assert_one_leak_among_busy_threads(run):
    assert [(leak.kind, leak.bytes) for leak in run.leaks("lost", "indirect")] == [("lost", 1001)]
    assert verdicts(run) >= each("reachable", 2001, 2002, 2004, 2006, 2007)


@pytest.mark.parametrize("attempt", range(2))
def test_threads_that_run_at_exit_keep_their_blocks(lab, running, attempt):
    assert_one_leak_among_busy_threads(clean(lab.record(running, "busy")))


def test_threads_are_stopped_after_dropping_root(root_lab, running):
    assert_one_leak_among_busy_threads(clean(root_lab.record(running, "dropped_root")))


def test_a_scan_before_a_failed_exec_interrupts_nothing(any_lab, running):
    junk = any_lab.folder / "junk"
    junk.write_bytes(b"\0" * 64)
    junk.chmod(0o755)
    run = clean(any_lab.record(running, "failed_exec"))

    assert verdicts(run) == each("lost", 1001) + each("reachable", 2007)


def test_no_verdict_is_given_when_a_thread_cannot_be_stopped(lab, running):
    run = clean(lab.record(running, "traced"), "cannot-stop-threads")

    assert verdicts(run) == each("unfreed", 1001)


def test_protected_cut_and_vast_memory_is_scanned_safely(lab, running):
    if lab.run(running, "awkward_memory").returncode:
        pytest.skip("this machine refuses a mapping of 1 TiB")
    run = clean(lab.record(running, "awkward_memory"))

    assert verdicts(run) == each("lost", 1001) + each("reachable", 12288, 2001, 2002, 2003, 2004)


@pytest.mark.parametrize(
    "mode", ["nested_coroutine", "nested_in_thread", "nested_handler", "own_break"]
)
def test_roots_in_odd_places_give_no_false_leak(lab, running, mode):
    run = clean(lab.record(running, mode))

    assert verdicts(run)["reachable", 2001] == 1


def test_the_scan_needs_little_of_a_handlers_stack(lab, build):
    run = clean(lab.record(build("heap/running.c", "-O2", "-Wl,-z,now"), "tight_handler"))

    assert verdicts(run)["reachable", 2001] == 1


def test_the_scan_does_not_wait_for_userfaultfd_pages(lab, running):
    if lab.run(running, "unserved_pages").returncode == 77:
        pytest.skip("this machine refuses userfaultfd")
    run = clean(lab.record(running, "unserved_pages"))

    assert verdicts(run) == each("lost", 1001) + each("reachable", 2001, 2001)


def test_the_stack_that_a_process_exits_on_is_not_lost(lab, running):
    run = clean(lab.record(running, "allocated_stack"))

    assert verdicts(run) == each("possible", 65536, 2001)
