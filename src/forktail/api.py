"""The functions that `import forktail` offers."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

from forktail.analysis import gate
from forktail.capture.plan import Plan
from forktail.capture.tracing import Tracing
from forktail.errors import InputError
from forktail.model.heap import GATE_KINDS, LeakKind
from forktail.probes import new_session
from forktail.recording import Recording, newest_recording
from forktail.recording.recording import Selectors

if TYPE_CHECKING:
    from forktail.analysis.doctor import Check

PathName = str | os.PathLike[str]
Stream = int | IO[Any] | None


def _several(values: PathName | Iterable[PathName]) -> list[str]:
    """A lone string is one value, not a list of its letters."""
    return [os.fspath(v) for v in ([values] if isinstance(values, str | os.PathLike) else values)]


def _path(path: PathName | None) -> str | None:
    return os.fspath(path) if path else None


def open(
    path: PathName | None = None,
    *,
    debug_dirs: PathName | Iterable[PathName] = (),
    sysroot: PathName | None = None,
) -> Recording:
    """Reads a recording; by default the newest in the current folder."""
    chosen = newest_recording() if path is None else path
    return Recording(chosen, debug_dirs=_several(debug_dirs), sysroot=sysroot)


def record(
    command: PathName | Sequence[PathName] = (),
    *,
    pids: int | Iterable[int] = (),
    cgroup: PathName | None = None,
    machine: bool = False,
    heap: bool | None = None,
    heap_sample: int | None = None,
    cpu: bool | None = None,
    trace: bool | str | Iterable[str] | None = None,
    trace_level: str | None = None,
    trace_stacks: str | Iterable[str] = (),
    trace_buffer: int | None = None,
    flight_recorder: int | None = None,
    usdt_binaries: PathName | Iterable[PathName] = (),
    off_cpu: bool = False,
    frequency: int | None = None,
    sample_buffer: int | None = None,
    output: PathName | None = None,
    only: str | Iterable[str] = (),
    skip: str | Iterable[str] = (),
    follow_fork: bool = True,
    follow_exec: bool = True,
    duration: float | None = None,
    wait_timeout: float | None = None,
    debug_dirs: PathName | Iterable[PathName] = (),
    sysroot: PathName | None = None,
    ssh: str | None = None,
    ssh_command: str | None = None,
    cwd: PathName | None = None,
    env: Mapping[str, str] | None = None,
    stdin: Stream = None,
    stdout: Stream = None,
    stderr: Stream = None,
) -> Recording:
    """Records a command's whole tree to its end, or what is running already. Times are in seconds.

    With none of `heap`, `cpu` and `trace` named, a command gets all three and an attach the CPU. An
    attach lasts for `duration`, or until its processes have ended. Sizes are in bytes.

    A command that fails is no error: see `Recording.status`. The last five arguments are those of
    `subprocess.run`, except that nothing reads a PIPE: give a file. With `ssh`, it records on that
    machine, and takes no `cwd` or `env`.
    """
    globs = [] if trace is None or isinstance(trace, bool) else _several(trace)
    if -1 in (stdin, stdout, stderr):
        raise InputError("subprocess.PIPE would never be read; give an open file")
    plan = Plan(
        command=_several(command),
        pids=[pids] if isinstance(pids, int) else list(pids),
        cgroup=None if cgroup is None else os.fspath(cgroup),
        machine=machine,
        heap=heap,
        heap_sample=heap_sample,
        cpu=cpu,
        trace=trace if trace is None or isinstance(trace, bool) else bool(globs),
        tracing=Tracing(
            globs,
            trace_level,
            _several(trace_stacks),
            trace_buffer,
            flight_recorder,
            _several(usdt_binaries),
        ),
        off_cpu=off_cpu,
        frequency=frequency,
        sample_buffer=sample_buffer,
        output=None if output is None else os.fspath(output),
        only=_several(only),
        skip=_several(skip),
        follow_fork=follow_fork,
        follow_exec=follow_exec,
        duration=duration,
        wait_timeout=wait_timeout,
    )
    if ssh is not None:
        from forktail.remote import RemoteSession

        if cwd is not None or env is not None:
            raise InputError("cwd and env do not reach a device; start the command by sh -c or env")
        with RemoteSession(plan, ssh, ssh_command=ssh_command) as remote:
            streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            return remote.run(_several(debug_dirs), _path(sysroot), **streams)
    session = new_session(plan)
    session.start(cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
    try:
        status = session.wait_for_command()
    except BaseException:
        if not plan.command and session.collector_pid:  # nothing else would end it
            os.kill(session.collector_pid, signal.SIGTERM)
        raise
    recording = open(session.folder, debug_dirs=debug_dirs, sysroot=sysroot)
    if status is not None:
        recording.status = status
    return recording


def stacks(
    pid: int,
    *,
    debug_dirs: PathName | Iterable[PathName] = (),
    sysroot: PathName | None = None,
    ssh: str | None = None,
    ssh_command: str | None = None,
) -> Recording:
    """Where each thread of a live tree is now: see `threads`, `tree` and `gaps` of the result."""
    from forktail.analysis.snapshot import take_snapshot

    if ssh is None:
        return take_snapshot([pid], _several(debug_dirs), _path(sysroot))
    from forktail.remote import remote_snapshot

    return remote_snapshot(
        ssh, [pid], _several(debug_dirs), _path(sysroot), ssh_command=ssh_command
    )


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
) -> gate.LeakCheck:
    """The gate behind --fail-on-leak."""
    gate.require_whole_heap(recording)
    rules = gate.load_rules(_several(suppressions), default_suppressions)
    return gate.check(recording, kinds=kinds, rules=rules, process=process)


def doctor() -> list[Check]:
    """What works on this machine, and how to fix what does not."""
    from forktail.analysis.doctor import diagnose

    return diagnose()
