import pytest
from heap.tallies import clean, each, functions, made, sites_of, verdicts


@pytest.mark.parametrize("stack", ["own", "alternate"])
def test_malloc_in_a_signal_handler(any_lab, build, stack):
    run = clean(any_lab.record(build("heap/signals.c", "-O2"), stack))

    in_loop, in_handler = map(int, run.stdout.split())
    assert made(run) == {33: in_loop, 701: in_handler, 34: 1, 700: 1, 703: 1}
    assert verdicts(run) == each("lost", 703)
    for site in sites_of(run, 701) + sites_of(run, 703):
        assert site.complete and functions(site)[-1] == "main"
        assert not any("forktail-agent" in frame.module for frame in site.stack)
    assert any("interrupted" in functions(site) for site in sites_of(run, 701))


def test_recording_goes_on_after_many_jumps_out_of_a_handler(lab, build):
    run = clean(lab.record(build("heap/interruptions.c", "-O2"), "jumping"))

    assert verdicts(run)["lost", 1001] == 1


def test_a_handler_that_runs_before_fork_returns_in_the_child(lab, build):
    run = clean(lab.record(build("heap/interruptions.c"), "signalled_at_birth"))

    _, *children = run.recording.tree()
    assert [verdicts(run, child.id) for child in children] == [each("lost", 2001, 2002)] * 5


def test_a_child_forked_by_a_handler_returns_into_the_agent(lab, build):
    run = clean(lab.record(build("heap/interruptions.c"), "forking"))

    _, *children = run.recording.tree()
    assert [verdicts(run, child.id) for child in children] == [each("lost", 2001)] * 20


def test_a_jump_out_of_a_hook_leaves_no_lock_held(lab, build):
    clean(lab.record(build("heap/interruptions.c"), "jumping_from_locks"))


def test_no_handler_runs_on_a_stack_of_the_agents(lab, build):
    clean(lab.record(build("heap/interruptions.c"), "handler_needs_its_stack"))
