import sys

import pytest

SUITE = """
import sys

def test_nothing_is_loaded_until_the_fixture_is_used():
    loaded = {name for name in sys.modules if name.startswith("forktail")}
    assert loaded == {"forktail", "forktail.pytest_plugin"}

def test_leaks(forktail_run):
    forktail_run([PROGRAM]).assert_no_leaks()
"""


@pytest.fixture
def program(build, include):
    return build("exports/service.c", include)


def test_in_another_projects_suite(lab, program):
    (lab.folder / "test_it.py").write_text(SUITE.replace("PROGRAM", repr(str(program))))
    done = lab.run(sys.executable, "-m", "pytest", "-p", "no:xdist", "--basetemp=tmp")
    assert "1 failed, 1 passed" in done.stdout and "testing.py" not in done.stdout, done.stdout
    for words in (
        "The command leaked",
        "6,000 B lost",
        "last = malloc(1000);",
        "tmp/forktail0/run-1",
    ):
        assert words in done.stdout


def test_leaks_can_be_chosen_and_suppressed(forktail_run, program, tmp_path):
    run = forktail_run([program])
    run.assert_no_leaks(process="p1")
    (rules := tmp_path / "known.supp").write_text("leak:lose_receipts\n")
    run.assert_no_leaks(suppressions=rules)
    with pytest.raises(AssertionError, match="fill_cache"):
        run.assert_no_leaks(process="p1", kinds=["reachable"])


def test_the_peak_is_of_the_processes_that_were_alive_at_once(forktail_run, program):
    run = forktail_run([program])
    assert run.peak_bytes() == 200_700 + 3000  # the second worker starts after the first has ended
    run.assert_peak_below("199K")
    run.assert_peak_below(3001, process="worker")
    with pytest.raises(AssertionError, match=r"(?s)198.9 KiB, which is not below.*fill_cache"):
        run.assert_peak_below(203_700)
    with pytest.raises(AssertionError, match="peak resident memory"):
        run.assert_peak_below("199K", rss=True)


def test_what_was_not_recorded_passes_neither(forktail_run, build, include):
    build.need("-static")
    run = forktail_run([build("exports/service.c", include, "-static")])
    for check in (run.assert_no_leaks, lambda: run.assert_peak_below("1G")):
        with pytest.raises(AssertionError, match="statically linked"):
            check()


def test_the_commands_streams_and_status(forktail_run):
    command = ["sh", "-c", "read line; echo $line; echo oops >&2; exit 3"]
    run = forktail_run(command, input="hello\n", check=False)
    assert (run.returncode, run.stdout, run.stderr) == (3, "hello\n", "oops\n")
    with pytest.raises(AssertionError, match=r"(?s)exited with 3.*oops"):
        forktail_run(command)
