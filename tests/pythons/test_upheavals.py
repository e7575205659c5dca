"""Programs that switch stacks, fork, restart the interpreter or hook it themselves."""

from pythons.tools import SCRIPTS, line_of, python_calls


def test_greenlet_may_free_in_the_middle_of_a_switch(lab, own_python):
    env = own_python.extension("native", lab.folder)
    run = lab.record(own_python, SCRIPTS / "switching.py", flags=("-q", "--memcheck"), env=env)
    assert (run.status, run.recording.errors()) == (0, [])
    (site,) = run.recording.heap(top=1, by="allocated_bytes")
    assert python_calls(site.stack) == [("work", line_of("switching.py", "# between switches"))]
