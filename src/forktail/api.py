"""The functions that `import forktail` offers."""

from __future__ import annotations

import functools
import inspect
import os
import subprocess
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import IO, TYPE_CHECKING, Any, ParamSpec

from forktail import recorder
from forktail.analysis import gate
from forktail.analysis.leak_check import LeakCheck
from forktail.capture.kinds import PathName as PathName
from forktail.capture.kinds import several
from forktail.capture.options import Options
from forktail.capture.plan import Plan
from forktail.capture.run import Caller
from forktail.errors import InputError
from forktail.model.heap import GATE_KINDS, LeakKind
from forktail.model.lookup import Lookup
from forktail.recording import Recording, Selectors, newest_recording

if TYPE_CHECKING:
    from forktail.analysis.doctor import Check
    from forktail.analysis.error_check import ErrorCheck

Stream = int | IO[Any] | None
Keywords = ParamSpec("Keywords")


def _lookup(
    folders: PathName | Iterable[PathName], root: PathName | None, asks: bool, unfolds: bool
) -> Lookup:
    sysroot = os.fspath(root) if root else None
    return Lookup(
        debug_dirs=several(folders), sysroot=sysroot, debuginfod=asks, interpreter_frames=unfolds
    )


def open(
    path: PathName | None = None,
    *,
    debug_dirs: PathName | Iterable[PathName] = (),
    sysroot: PathName | None = None,
    debuginfod: bool = False,
    interpreter_frames: bool = False,
) -> Recording:
    """Reads a recording; by default the newest in the current folder.

    With `interpreter_frames`, Python's stacks keep the native frames of CPython itself.
    """
    chosen = newest_recording() if path is None else path
    return Recording(chosen, **_lookup(debug_dirs, sysroot, debuginfod, interpreter_frames))


@dataclass(eq=False, repr=False, kw_only=True)
class _Call(Options):
    """The arguments of `record`: those of the table in capture/options.py, and these."""

    debug_dirs: PathName | Iterable[PathName] = ()
    sysroot: PathName | None = None
    debuginfod: bool = False
    interpreter_frames: bool = False
    cwd: PathName | None = None
    env: Mapping[str, str] | None = None
    stdin: Stream = None
    stdout: Stream = None
    stderr: Stream = None


def _takes_fields_of(
    gather: Callable[Keywords, _Call],
) -> Callable[[Callable[[_Call], Recording]], Callable[Keywords, Recording]]:
    """Gives a function the dataclass's signature, for type checkers and for help()."""
    parameters = inspect.signature(gather).parameters.values()
    signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])

    def decorate(function: Callable[[_Call], Recording]) -> Callable[Keywords, Recording]:
        def call(*args: Keywords.args, **kwargs: Keywords.kwargs) -> Recording:
            signature.bind(*args, **kwargs)  # whose TypeError does not speak of the dataclass
            return function(gather(*args, **kwargs))

        functools.update_wrapper(call, function, ("__name__", "__qualname__", "__doc__"))
        vars(call)["__signature__"] = signature
        return call

    return decorate


@_takes_fields_of(_Call)
def record(call: _Call) -> Recording:
    """Records a command's whole tree to its end, or what is running already.

    The keywords are the options of `forktail record`. Times are seconds and sizes are bytes, or
    text such as "5m" and "512K". With none of `heap`, `cpu` and `trace` named, a command gets all
    three and an attach the CPU. An attach lasts for `duration`, or until its processes have ended.

    A command that fails is no error: see `Recording.status`. The last five arguments are those of
    `subprocess.run`, except that nothing reads a PIPE: give a file. With `ssh`, it records on that
    machine, and takes no `cwd` or `env`.
    """
    streams = {"stdin": call.stdin, "stdout": call.stdout, "stderr": call.stderr}
    if subprocess.PIPE in streams.values():
        raise InputError("subprocess.PIPE would never be read; give an open file")
    plan = Plan(**{field.name: getattr(call, field.name) for field in fields(Options)})
    with recorder.record(plan, Caller(popen={"cwd": call.cwd, "env": call.env, **streams})) as run:
        status = run.wait_for_command()
        if remedy := run.remedy():
            warnings.warn(f"{run.problem}; {remedy}", stacklevel=3)
        lookup = _lookup(call.debug_dirs, call.sysroot, call.debuginfod, call.interpreter_frames)
        recording = run.open(lookup)
    if status is not None:
        recording.status = status
    return recording


def stacks(
    pid: int,
    *,
    debug_dirs: PathName | Iterable[PathName] = (),
    sysroot: PathName | None = None,
    debuginfod: bool = False,
    interpreter_frames: bool = False,
    ssh: str | None = None,
    ssh_command: str | None = None,
) -> Recording:
    """Where each thread of a live tree is now: see `threads` and `deadlocks` of the result."""
    from forktail.analysis.snapshot import take_snapshot

    lookup = _lookup(debug_dirs, sysroot, debuginfod, interpreter_frames)
    if ssh is None:
        return take_snapshot([pid], lookup)
    from forktail.remote import remote_snapshot

    return remote_snapshot(ssh, [pid], lookup, ssh_command=ssh_command)


def control(path: PathName, action: str, glob: str | None = None) -> bool:
    """As `forktail control`.

    Returns False if the glob fits no tracepoint reached so far, or a process could not be scanned.
    """
    from forktail.capture.control import send_request

    return send_request(os.fspath(path), action, glob)


def check_leaks(
    recording: Recording,
    *,
    kinds: Iterable[LeakKind] = GATE_KINDS,
    suppressions: PathName | Iterable[PathName] = (),
    default_suppressions: bool = True,
    process: Selectors = None,
) -> LeakCheck:
    """The gate behind --fail-on-leak."""
    gate.require_whole_heap(recording)
    rules = gate.load_rules(several(suppressions), default_suppressions)
    return LeakCheck.of(gate.check(recording, kinds=kinds, rules=rules, process=process))


def check_errors(
    recording: Recording,
    *,
    suppressions: PathName | Iterable[PathName] = (),
    process: Selectors = None,
) -> ErrorCheck:
    """The gate behind --fail-on-error."""
    from forktail.analysis import error_gate
    from forktail.analysis.error_check import ErrorCheck

    rules = gate.load_rules(several(suppressions)).given
    return ErrorCheck.of(error_gate.check_errors(recording, rules, process))


def doctor() -> list[Check]:
    """What works on this machine, and how to fix what does not."""
    from forktail.analysis.doctor import diagnose

    return diagnose()
