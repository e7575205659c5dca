"""The markers that limit a test's memory, in another project's suite."""

import re
import shutil
import sys

import pytest
from pythons.tools import SCRIPTS, line_of

PYTEST = "-m", "pytest", "-p", "no:xdist", "--strict-markers", "--basetemp=tmp", "-rA", "limited.py"


@pytest.fixture
def suite(lab):
    shutil.copy(SCRIPTS / "limited.py", lab.folder)
    return lab


def failure_of(output, test):
    return re.search(rf"^_+ \S*{test} _+\n(.*?)^(__|==)", output, re.DOTALL | re.MULTILINE)[1]


def test_each_failure_shows_its_line(suite):
    output = suite.run(sys.executable, *PYTEST).stdout
    assert re.findall(r"PASSED limited.py::(\w+)", output) == ["test_within", "test_idle"], output
    for test, words, source in [
        ("test_over_in_small_objects", "above its limit of 1.0 MiB", "rows = ["),
        ("test_over_in_what_it_keeps", "(reachable)", "KEPT.append(bytes(300))"),
        ("test_over_in_what_it_loses", "1 line left more than the limit", "malloc(3000)"),
    ]:
        failure = failure_of(output, test)
        assert words in failure and f"limited.py:{line_of('limited.py', source)}\n" in failure
        assert "pluggy" not in failure and "own_heap.py" not in failure
    assert "| KEPT.append(bytes(300))" in output
    assert "KeyError" in failure_of(output, "test_fails_by_itself")
    assert "'plenty' is not a size" in failure_of(output, "test_bad_size")
    assert "kinds must be a list" in failure_of(output, "test_bad_kinds")
    assert len(list(suite.folder.glob("tmp/forktail[0-9]*/test"))) == 4


@pytest.mark.slow
def test_it_fails_if_it_cannot_attach(suite):
    run = suite.record(sys.executable, *PYTEST, "-k", "idle", flags=["-q", "--heap-sample=1M"])
    assert "could not be measured: the agent cannot enter" in failure_of(run.stdout, "test_idle")


@pytest.mark.slow
def test_it_fails_if_it_cannot_see_the_objects(suite):
    output = suite.run(sys.executable, "-X", "tracemalloc", *PYTEST, "-k", "idle").stdout
    assert "could not be measured in full" in failure_of(output, "test_idle")
