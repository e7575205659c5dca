"""Finds the probes that --trace names, and keeps them ready while they are recorded."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Sequence
from contextlib import closing
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import chain

from forktail.capture import targets
from forktail.capture.plan import Plan
from forktail.capture.standin import descendants
from forktail.errors import LaunchError
from forktail.probes.formats import probe_argument
from forktail.probes.strings import check_string_globs, fetches
from forktail.probes.tracefs import Tracefs
from forktail.probes.usdt import Probe, read_probes
from forktail.symbols.elf import ElfError, ElfFile


def _chosen(names: Collection[str], globs: Sequence[str], prefix: str, hint: str) -> set[str]:
    chosen: set[str] = set()
    for glob in (glob for glob in globs if glob.startswith(prefix)):
        if not (found := {name for name in names if fnmatchcase(name, glob)}):
            near = get_close_matches(glob.strip("*"), sorted(set(names)), cutoff=0)
            advice = f"the nearest are {', '.join(near)}" if near else hint
            raise LaunchError(f"no probe matches {glob!r}; {advice}")
        chosen |= found
    unwanted = [glob[1:] for glob in globs if glob.startswith("!")]
    return {name for name in chosen if not any(fnmatchcase(name, glob) for glob in unwanted)}


def _interpreter(path: str) -> list[str]:
    """The words of a script's first line."""
    try:
        with open(path, "rb") as file:
            first = file.readline(256)
    except OSError:
        return []
    return os.fsdecode(first[2:]).split() if first.startswith(b"#!") else []


def _libraries(program: str) -> list[str]:
    if not shutil.which("ldd"):
        return []
    listing = subprocess.run(["ldd", program], capture_output=True, stdin=subprocess.DEVNULL).stdout
    return re.findall(r"^\s*(?:\S+ => )?(/.*) \(0x", os.fsdecode(listing), re.M)


def _mapped_code(pid: int) -> list[str]:
    """By paths that lead to the files even in a container, or once they have been deleted."""
    try:
        with open(f"/proc/{pid}/maps", errors="surrogateescape") as maps:
            spans = re.findall(r"^0*(\w+)-0*(\w+) ..x. \S+ \S+ \d+ +/", maps.read(), re.M)
    except OSError:
        return []
    return [f"/proc/{pid}/map_files/{begin}-{end}" for begin, end in spans]


def _running_binaries(plan: Plan) -> list[str]:
    pids = targets.cgroup_members(targets.cgroup_folder(plan.cgroup)) if plan.cgroup else plan.pids
    pids = [each for pid in pids for each in (pid, *dict(descendants(pid)))]
    files: dict[tuple[int, int], str] = {}
    for path in [
        *map(os.path.realpath, plan.usdt_binaries),
        *chain(*map(_mapped_code, pids)),
    ]:
        try:
            found = os.stat(path)
            files.setdefault((found.st_dev, found.st_ino), path)
        except OSError:
            files[0, len(files)] = path
    return list(files.values())


def _binaries(plan: Plan) -> list[str]:
    """A program that the command line names may be run by a wrapper such as env or timeout."""
    if not plan.command:
        return _running_binaries(plan)
    words = [*plan.command, *_interpreter(shutil.which(plan.command[0]) or "")]
    programs = [path for word in words if (path := shutil.which(word))]
    found = [*programs, *_libraries(programs[0] if programs else ""), *plan.usdt_binaries]
    return list(dict.fromkeys(map(os.path.realpath, found)))


def _usdt_probes(plan: Plan) -> list[tuple[str, Probe]]:
    probes, named = [], set(map(os.path.realpath, plan.usdt_binaries))
    for path in _binaries(plan):
        try:
            with closing(ElfFile(path)) as elf:
                probes += [(path, probe) for probe in read_probes(elf)]
        except (OSError, ElfError) as error:
            if path in named:
                raise LaunchError(f"cannot read the probes of {path}: {error}") from None
    return probes


class Probes:
    def __init__(self, plan: Plan) -> None:
        self.arguments: list[str] = []
        self._tracefs = Tracefs()
        try:
            self._add_kernel(plan.globs)
            self._add_usdt(plan)
        except BaseException:
            self.close()
            raise

    def _add(self, name: str, folder: str, lacks_fields: bool = False) -> None:
        text = self._tracefs.read(f"events/{folder}/format")
        self.arguments.append(probe_argument(name, text, lacks_fields))

    def _add_kernel(self, globs: Sequence[str]) -> None:
        if any(glob.startswith("kernel:") for glob in globs):
            names = [f"kernel:{line}" for line in self._tracefs.read("available_events").split()]
            for name in sorted(_chosen(names, globs, "kernel:", "this kernel has no tracepoints")):
                self._add(name, name.removeprefix("kernel:").replace(":", "/"))

    def _add_usdt(self, plan: Plan) -> None:
        is_named = any(glob.startswith("usdt:") for glob in plan.globs)
        probes = _usdt_probes(plan) if is_named else []
        hint = "the command and its libraries have none, so name the binary with --usdt-binary"
        chosen = _chosen([probe.name for _, probe in probes], plan.globs, "usdt:", hint)
        probes = [(path, probe) for path, probe in probes if probe.name in chosen]
        check_string_globs(plan.usdt_strings, [probe for _, probe in probes])
        for path, probe in probes:
            wanted = fetches(probe, plan.usdt_strings)
            try:
                folder = self._tracefs.add_uprobe(path, probe.place, wanted)
                self._add(probe.name, folder, not all(fetch for _, fetch in probe.arguments))
            except OSError as error:
                raise LaunchError(
                    f"the kernel refused {probe.name} in {path}: {error.strerror}; it needs root, "
                    "and CONFIG_UPROBE_EVENTS"
                    + ", and Linux 4.20 for strings"
                    * bool(plan.usdt_strings)
                ) from None

    def close(self) -> None:
        self._tracefs.close()
