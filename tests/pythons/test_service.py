"""A list that keeps growing in the workers of a service."""

import shutil
from pathlib import Path

import pytest
from exports.test_guides import ROOT, check_guide
from pythons.tools import SCRIPTS, line_of, python_calls
from support.lab import FORKTAIL, need

import forktail

TOOLS = Path(FORKTAIL).parent


@pytest.mark.slow
def test_the_line_that_fills_it_heads_the_growth_of_each_worker(lab, own_python):
    run = lab.record(own_python, "-S", SCRIPTS / "prefork.py", flags=["-q", "--fail-on-leak"])
    line = line_of("prefork.py", "seen.append")
    sites = run.recording.growth(top=2)
    assert run.status == 0 and {site.process for site in sites} == {"p2", "p3"}
    assert [python_calls(site.stack)[0] for site in sites] == [("serve", line)] * 2


@pytest.mark.slow
def test_the_guide_runs_as_written(root_lab):
    need("bash", "curl", TOOLS / "gunicorn")
    check_guide(root_lab, "python-leak")
    folder = root_lab.folder / "build" / "quotes"
    (first,) = forktail.open(folder / "before").growth(top=1)
    assert python_calls(first.stack)[0] == ("remember", 15)

    shutil.copy(ROOT / "examples" / "quotes.py", folder)
    assert (
        "15 | history.append(" in root_lab.run(TOOLS / "pytest", folder / "test_quotes.py").stdout
    )
