"""Runs babeltrace and babeltrace2."""

import re
import resource
import shutil
import subprocess

import pytest

READERS = ["babeltrace", "babeltrace2"]


def _limit_memory():
    # Both allocate whatever a bad length asks for.
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def babeltrace(program, *arguments):
    """What it printed, provided that it read to the end."""
    if not shutil.which(program):
        pytest.skip(f"missing tool: {program}")
    done = subprocess.run(
        [program, *arguments], capture_output=True, errors="replace", preexec_fn=_limit_memory
    )
    assert done.returncode == 0 and "[error]" not in done.stderr, done.stderr[-3000:]
    return done


def cycles_and_names(text):
    """From lines printed with --clock-cycles and --no-delta. Babeltrace rounds other times."""
    return sorted(re.findall(r"^\[(\d+)\] (?:\S+ )?(\S+): ", text, re.MULTILINE))
