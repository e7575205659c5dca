"""Interpreters to record, and the Python frames of what was recorded."""

import json
import subprocess
from functools import cached_property
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent.parent / "programs" / "python"
_FACTS = """
import json, sys, sysconfig
facts = [sys.version_info[:2], sysconfig.get_path("include"), sysconfig.get_config_vars()]
print(json.dumps(facts))
"""


class Python:
    def __init__(self, path):
        self.path = str(path)

    def __fspath__(self):
        return self.path

    def __str__(self):
        return self.path

    @cached_property
    def _facts(self):
        return json.loads(subprocess.check_output([self.path, "-c", _FACTS]))

    @property
    def version(self):
        return tuple(self._facts[0])

    @property
    def config(self):
        return self._facts[2]

    @property
    def include(self):
        if not Path(self._facts[1], "Python.h").exists():
            pytest.skip(f"missing tool: the headers of {self.path}")
        return self._facts[1]

    @property
    def library(self):
        path = Path(self.config["LIBDIR"], "libpython{}.{}.so.1.0".format(*self.version))
        if not path.exists():
            pytest.skip("this interpreter has no shared library")
        return path

    def hosted(self, host):
        """The command for a program that loads this interpreter."""
        return "env", f"PYTHONHOME={self.config['prefix']}", host, self.library

    def extension(self, name, folder):
        """Builds SCRIPTS/name.c in `folder`, and gives the environment in which it is imported."""
        module = Path(folder, f"{name}.so")
        flags = ["-g", "-O1", "-fno-optimize-sibling-calls", "-shared", "-fPIC", "-pthread"]
        command = ["cc", *flags, "-I", self.include, SCRIPTS / f"{name}.c", "-o", module]
        subprocess.run(command, check=True)
        return {"PYTHONPATH": str(folder)}


def line_of(script, mark):
    """The number of the one line of a file in SCRIPTS that has `mark`."""
    lines = (SCRIPTS / script).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if mark in line)
    return number


def python_calls(stack):
    """Innermost first, as (function, line)."""
    return [(frame.function, frame.line) for frame in stack if frame.kind == "python"]
