"""The agent takes little of the stack that it is called on."""

from collections import Counter

import pytest
from attach.tools import INCLUDE
from cpu.tools import PTRACE, record
from heap.tallies import clean, each, functions, slowly, verdicts

from forktail.recording.samples import ALWAYS

# Lazy binding takes kilobytes of its own, behind which the agent's would hide.
FLAGS = (INCLUDE, "-Wl,-z,now")
TRACED = ("-q", "--trace=*", "--trace-stacks=*")
MOST_BYTES = 1024


def depths(text):
    return {name: int(depth) for name, depth in map(str.split, text.splitlines())}


@pytest.mark.parametrize("place", ["thread", *slowly("handler", "coroutine")])
def test_no_hook_takes_much_stack(lab, build, place):
    program = build("heap/small_stacks.c", *FLAGS)
    plain = depths(lab.run(program, place).stdout)
    recorded = depths(clean(lab.record(program, place, flags=TRACED)).stdout)

    assert len(plain) == 13
    assert {
        name: recorded[name] for name in plain if recorded[name] > plain[name] + MOST_BYTES
    } == {}


def test_a_coroutine_of_2_kib_allocates(lab, build):
    run = clean(lab.record(build("heap/tiny_stack.c", *FLAGS)))

    assert verdicts(run) == each("lost", 1001)
    assert functions(run.leaks("lost")[0])[:3] == ["lose", "inner", "outer"]


@pytest.mark.slow
@pytest.mark.parametrize("env", [PTRACE, {}], ids=["ptrace", "perf"])
def test_samples_of_the_agents_deep_work_reach_the_programs_frames(lab, build, env):
    flags = ("--heap", *TRACED[1:], "-F", 500)
    run = record(lab, build("heap/tiny_stack.c", *FLAGS), 300, flags=flags, env=env)
    # Reports fold these samples into one row, so their stacks are taken from before that.
    profile, endings = run.recording._profile, Counter()
    for (*_, locations, ending), (count, _) in profile._add_up(False, ALWAYS).items():
        endings[ending] += count * profile._is_in_agent(locations)

    assert run.status == 0 and endings.total() > 20
    assert endings["root"] + endings["inferred"] > 0.7 * endings.total(), endings
