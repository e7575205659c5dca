"""What the tests of samples and of waits share."""

import functools
import tempfile

from pythons.tools import SCRIPTS, python_calls
from support.lab import wait_until

from forktail.capture.control import refresh

SCRIPT = "sampled.py"
UNREAD = "[unread Python]"


def command(python, *steps):
    return [python, "-S", SCRIPTS / SCRIPT, *steps]


@functools.cache
def with_extension(python, workshop):
    return python.extension("busy", tempfile.mkdtemp(dir=workshop))


def names(row):
    return [function for function, _ in python_calls(row.stack)]


def within(rows, function):
    return [row for row in rows if function in names(row)]


def catch_up(live):
    """Returns once the collector has dealt with every sample so far."""
    wait_until(lambda: refresh(live.path))
