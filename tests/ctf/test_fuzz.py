"""A short run of `make fuzz`, from a fixed seed."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).resolve().parents[2] / "fuzz/run.py"


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_the_decoder_and_both_parsers_survive(tmp_path):
    if not shutil.which("clang") or not importlib.util.find_spec("atheris"):
        pytest.skip("missing tool: clang or atheris")
    command = [sys.executable, RUN, "--runs=1500", "--seed=1", f"--output={tmp_path}"]
    done = subprocess.run(command, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr[-5000:]
    assert done.stderr.count("Done 1500 runs") == 3
