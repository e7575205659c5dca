"""Python programs that could stall the collector, mislead it, or be held up by it."""

from cpu.tools import record
from pythons.sampling import within
from pythons.tools import SCRIPTS


def _command(python, *steps):
    return [python, "-S", SCRIPTS / "awkward.py", *steps]


def test_freed_callers_beyond_the_end_of_a_cut_stack(lab, own_python):
    run = record(lab, *_command(own_python, "freed_callers"))
    assert within(run.recording.hotspots(), "nest")
