"""Recording the programs of checks.py, and under the likeness of an old kernel."""

import os
from pathlib import Path

import pytest
from support.lab import Lab, Run

HEAP = ("--heap",)
EVENTS = ("--trace", "*", "--trace-stacks", "app:*")
KITS = ["i386-gnu", "x86_64-musl", "i386-musl"]


def other_libc(name):
    path = Path(os.environ.get("OTHER_LIBCS", "/nonexistent"), name)
    if not path.exists():
        pytest.skip(f"missing tool: {name} in OTHER_LIBCS, as from .ci/fetch-libcs")
    return path


def sysroot_flags(root):
    return (f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/lib64", f"-L{root}/usr/lib64")


def record(lab, flags, *command):
    path = lab.new_path()
    done = lab.forktail("record", "-q", "-o", path, *flags, "--", *command)
    return Run(done.returncode, done.stdout, done.stderr, path)


def record_quietly(lab, flags, *command):
    run = record(lab, flags, *command)
    assert (run.status, run.stdout, run.stderr) == (0, "", "")
    return run.recording


class OldKernel:
    def __init__(self, program, lab):
        self._program = program
        self._lab = lab
        self._list = lab.folder / "refused"

    def lab(self, version, prefix=()):
        """Where everything runs as on that version of Linux."""
        lab = Lab(self._lab.folder, [*prefix, str(self._program), version], "")
        lab.env = self._lab.env | {"REFUSED": str(self._list)}
        return lab

    @property
    def refused(self):
        """The features that the last command tried in vain."""
        return set(self._list.read_text().split())
