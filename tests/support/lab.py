"""Builds small programs and records them through the real command line."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

import forktail

PROGRAMS = Path(__file__).parents[1] / "programs"
FORKTAIL = str(Path(sys.executable).with_name("forktail"))
AS_NOBODY = [sys.executable, "-IS", str(Path(__file__).with_name("as_nobody.py"))]
KERNEL = tuple(map(int, os.uname().release.split(".")[:2]))
_OWN_LINKING = {"-c", "-m32", "-shared", "-static", "-static-pie"}


def need(*tools):
    """Skips unless each is on PATH. CI fails on a skip whose reason starts this way."""
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"missing tool: {tool}")


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class Builder:
    """Compiles each program once for the whole run."""

    def __init__(self, folder, linking=()):
        """`linking` is added for programs that would use this machine's own glibc."""
        self._folder = folder
        self._linking = linking
        self._built = {}
        self._linkable = set()
        self._numbers = itertools.count()

    def __call__(self, source, *flags, compiler=None, name=None):
        """`source` is below tests/programs. Flags come last, so they may override -O0."""
        key = (source, flags, compiler, name)
        if key not in self._built:
            compiler = compiler or ("c++" if source.endswith(".cpp") else "cc")
            need(compiler)
            folder = self._folder / str(next(self._numbers))
            folder.mkdir()
            folder.chmod(0o755)
            output = folder / (name or Path(source).stem)
            options = [
                "-g",
                "-O0",
                "-Wall",
                "-Wextra",
                "-pthread",
                "-D_GNU_SOURCE",
                f"-I{PROGRAMS}",
            ]
            if compiler in ("cc", "c++") and not _OWN_LINKING.intersection(flags):
                options += self._linking
            command = [compiler, *options, PROGRAMS / source, "-o", output, *flags]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0 and "warning:" not in done.stderr, done.stderr
            output.chmod(0o755)
            self._built[key] = output
        return self._built[key]

    def need(self, *flags, compiler="cc", what=None):
        """Skips unless a program can be linked with these flags, such as -m32 or -ljemalloc."""
        if (compiler, flags) in self._linkable:
            return
        need(compiler)
        command = [compiler, "-xc", "-", "-o", self._folder / "probe", *flags]
        if subprocess.run(command, input=b"int main(){}", capture_output=True).returncode:
            pytest.skip(f"missing tool: {what or ' '.join([compiler, *flags])}")
        self._linkable.add((compiler, flags))


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    path: Path

    @cached_property
    def recording(self):
        return forktail.open(self.path)

    def disk_bytes(self):
        return sum(file.stat().st_size for file in self.path.rglob("*") if file.is_file())

    def leaks(self, *kinds, process=None):
        return self.recording.leaks(process, kinds=kinds or ("lost", "indirect", "possible"))

    def sizes(self, *kinds, process=None):
        """How many leaks there are of each size. Test programs give every site its own."""
        return Counter(leak.bytes for leak in self.leaks(*kinds, process=process))

    def gap_codes(self, process=None):
        """Less the one that says only that this machine denies perf events."""
        return sorted({gap.code for gap in self.recording.gaps(process)} - {"no-perf"})


class Lab:
    """A folder that anybody may use, and a user to work in it as."""

    def __init__(self, folder, prefix, cache):
        self.folder = folder
        self.prefix = prefix
        self.env = {**os.environ, "XDG_CACHE_HOME": str(cache), "NO_COLOR": "1"}
        self._numbers = itertools.count()

    def options(self, env=None, **others):
        """For subprocess. `env` adds to the usual variables."""
        variables = {name: str(value) for name, value in (env or {}).items()}
        return {"cwd": self.folder, "env": self.env | variables, "text": True, **others}

    def argv(self, *command):
        return [*self.prefix, *map(str, command)]

    def run(self, *command, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("timeout", 100)
        return subprocess.run(self.argv(*command), capture_output=True, **self.options(**options))

    def forktail(self, *arguments, **options):
        return self.run(FORKTAIL, *arguments, **options)

    def json(self, *arguments):
        return json.loads(self.forktail(*arguments, "--json").stdout)

    def new_path(self):
        return self.folder / f"recording-{next(self._numbers)}"

    def record(self, *command, flags=("-q",), **options):
        path = self.new_path()
        done = self.forktail("record", "--heap", "-o", path, *flags, "--", *command, **options)
        return Run(done.returncode, done.stdout, done.stderr, path)
