import pytest
from heap.tallies import clean, made


@pytest.fixture
def threads(build):
    return build("heap/threads.c", "-O2")


def test_a_coroutines_stack_next_to_the_threads_may_be_unmapped(lab, threads):
    assert made(clean(lab.record(threads, "adjacent_stacks"))) == {101: 50, 102: 50}


def test_a_thread_keeps_the_state_that_its_vfork_child_took(lab, threads):
    assert made(clean(lab.record(threads, "begun_in_vfork"))) == {101: 80, 102: 80 * 20000}
