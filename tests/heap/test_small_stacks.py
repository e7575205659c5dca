"""The agent takes little of the stack that it is called on."""

import os
import signal
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from attach.tools import INCLUDE
from cpu.tools import PTRACE, Stage
from heap.tallies import clean, each, functions, slowly, verdicts
from processes.tools import state
from support.lab import wait_until

import forktail
from forktail.capture.control import refresh
from forktail.recording.load.clock import ALWAYS

# Lazy binding takes kilobytes of its own, behind which the agent's would hide.
FLAGS = (INCLUDE, "-Wl,-z,now", "-ldl")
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


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stop(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: state(pid) == "T")


def run_and_stop_off(pid, stack):
    """Lets a stopped program run a little, and leaves it stopped on another stack than this."""

    def stops_off_it():
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.005)
        stop(pid)
        return int(Path(f"/proc/{pid}/syscall").read_text().split()[-2], 16) not in stack

    wait_until(stops_off_it)


@pytest.mark.slow
@pytest.mark.parametrize("env", [PTRACE, {}], ids=["ptrace", "perf"])
def test_samples_of_the_agents_deep_work_reach_the_programs_frames(lab, build, env):
    """perf copies only the agent's stack, and the program's is read later. So the collector gets to
    run only while the program is stopped in such work again, with the same frames."""
    flags = ("--heap", *TRACED[1:], "-F", 500)
    program, end = build("heap/tiny_stack.c", *FLAGS), lab.folder / "end"
    passer = build("heap/passer.c", "-shared", "-fPIC", "-Wl,--build-id=none")
    with closing(Stage()) as stage:
        # Below a shell, since forktail stops along with its command.
        command = ["sh", "-c", '"$@"; exit', "sh", program, end, passer]
        live, target = stage.launch(lab, *command, flags=flags, env=env)
        pid, *bounds = map(int, target.line().split())
        wait_until(lambda: refresh(live.path))
        if forktail.open(live.path).sampler.name == "ptrace":
            target.go()
            wait_until(lambda: cpu_seconds(pid) > 0.3)
        else:
            stop(pid)
            target.go()
            while cpu_seconds(pid) <= 0.3:
                stop(live.collector())
                try:
                    run_and_stop_off(pid, range(*bounds))
                finally:
                    os.kill(live.collector(), signal.SIGCONT)
                wait_until(lambda: refresh(live.path))
        end.touch()
        os.kill(pid, signal.SIGCONT)
        run = live.finish()
    # Reports fold these samples into one row, so their stacks are taken from before that.
    profile, endings = run.recording._profile, Counter()
    tally = profile._add_up(False, ALWAYS)
    rows = zip(tally.firsts.ending, tally.groups.sizes(), profile._in_agent(tally), strict=True)
    for ending, count, is_in_agent in rows:
        endings[tally.samples.endings[ending]] += count * is_in_agent

    assert run.status == 0 and endings.total() > 20
    assert endings["root"] + endings["inferred"] > 0.7 * endings.total(), endings
