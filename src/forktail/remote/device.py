"""Finds out what a device is, and puts the kit on it. Every order is for a plain POSIX shell."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

from forktail import kit
from forktail.capture.plan import Plan
from forktail.errors import LaunchError
from forktail.installation import AGENT, COLLECTOR
from forktail.model.targets import interpreter_of, target_of
from forktail.remote.connection import Connection

_PLACES = '/tmp /var/tmp /dev/shm "$TMPDIR" "$HOME"'
_TOOLS = "cat chmod dd grep mkdir mkfifo mv rm wc"
_PLAIN_PATH = re.compile(r"/[\w./+-]*", re.ASCII)
_HEAD_BYTES = 8192

# A pid may have been reused, so it counts only while its command line names this run's folder.
# Opening the pipes both ways frees whatever still waits for their other ends.
# While `keep` is set, we do not have the whole recording, and the collector may be saving the rest.
_FUNCTIONS = """\
is_running() { read pid <$run/pid && grep -q $run/ /proc/$pid/cmdline; } 2>/dev/null
send() { is_running && { kill -$1 $2$pid || kill -$1 $pid; }; } 2>/dev/null
tidy() { if [ "$keep" ] && [ -d $run/recording ]; then rm -f $run/[!r]*; else rm -rf $run; fi; }
keep=
trap 'send HUP -; true <>$run/in <>$run/out; tidy' EXIT
trap exit HUP PIPE TERM"""


def _places(connection: Connection) -> list[str]:
    found = connection.ask(f'for d in {_PLACES}; do [ ! -w "$d" ] || echo "$d"; done') or b""
    return list(dict.fromkeys(filter(_PLAIN_PATH.fullmatch, os.fsdecode(found).splitlines())))


def _no_room(connection: Connection) -> LaunchError:
    return LaunchError(
        f"{connection.host} has no place for the kit: /tmp, /var/tmp, /dev/shm, $TMPDIR and $HOME "
        "are full, read-only or noexec; free 1 MB in one that allows programs"
    )


def make_run_folder(connection: Connection) -> str:
    """Private, with the recording's two pipes in it. The shell tidies up as it ends."""
    if lacking := connection.ask(f"for t in {_TOOLS}; do type $t >/dev/null || echo $t; done"):
        raise LaunchError(
            f"{connection.host} has no {' or '.join(os.fsdecode(lacking).split())}; "
            "copy the files of forktail kit there, and run forktail-collect"
        )
    for place in _places(connection):
        run = f"{place.rstrip('/')}/forktail-run-{os.urandom(8).hex()}"
        orders = f"mkdir -m 700 {run} && mkfifo {run}/in {run}/out && echo >{run}/pid"
        if connection.ask(f"{orders} || ! rm -rf {run}") is not None:
            connection.tell(f"run={run}\n{_FUNCTIONS}")
            return run
    raise _no_room(connection)


def write_script(connection: Connection, path: str, text: str) -> str:
    mark = os.urandom(16).hex()
    if connection.ask(f"cat >{path} <<'{mark}'\n{text}\n{mark}") is None:
        raise _no_room(connection)
    return path


def choose_target(connection: Connection, plan: Plan) -> str:
    """By the program itself, since a 64-bit kernel may run a 32-bit system. A script goes by the
    shell, and a static program by the loader that its children would have."""
    files = ["/proc/$$/exe", "/bin/sh"]
    if plan.command:
        files.insert(0, f'"$(command -v -- {shlex.quote(plan.command[0])})"')
    elif plan.pids:
        files.insert(0, f"/proc/{plan.pids[0]}/exe")
    static = None
    for file in files:
        head = connection.ask(f'f={file}; [ -f "$f" ] && dd bs={_HEAD_BYTES} count=1 <"$f"')
        if not head or not head.startswith(b"\x7fELF"):
            continue
        try:
            target = target_of(head)
            loader = interpreter_of(head) if target else None
        except (struct.error, IndexError):
            continue
        is_foreign_libc = loader and not re.search(rb"ld-musl|ld-linux|ld\.so", loader)
        if target is None or (is_foreign_libc and plan.needs_agent):
            machine = os.fsdecode(connection.ask("uname -m") or b"unknown").strip()
            what = f"its libc ({os.fsdecode(loader or b'').strip(chr(0))})" if target else machine
            remedy = "record it with --cpu" if target else "forktail kit --help lists the targets"
            raise LaunchError(f"there is no kit for {what} on {connection.host}; {remedy}")
        if loader:
            return target
        static = static or target
    if static is None:
        raise LaunchError(f"cannot tell what {connection.host} is: its /bin/sh is no ELF program")
    has_musl = connection.ask('set -- /lib/ld-musl-*; [ -e "$1" ]') is not None
    return f"{static.partition('-')[0]}-{'musl' if has_musl else 'gnu'}"


def local_kit(target: str, tell: Callable[[str], None]) -> Path:
    """One that the user has built, perhaps with their own compiler, comes first."""
    folder = kit.built().get(target)
    if folder is None or not os.path.exists(os.path.join(folder, COLLECTOR)):
        folder = kit.build(target, on_compile=tell)
    return Path(folder)


def _copy(connection: Connection, run: str, content: bytes, path: str) -> bool:
    """Under its own name only once it is whole, as another run may be copying it too."""
    draft = f"{path}.$$"
    script = (
        f"cat >{draft} && [ $(wc -c <{draft}) -eq {len(content)} ] && chmod 755 {draft} && "
        f"mv -f {draft} {path} || ! rm -f {draft}"
    )
    nowhere = subprocess.DEVNULL
    process = connection.start(
        write_script(connection, f"{run}/copy", script),
        stdin=subprocess.PIPE,
        stdout=nowhere,
        stderr=nowhere,
    )
    process.communicate(content)
    return process.returncode == 0


def _allows_programs(connection: Connection, folder: str) -> bool:
    """By a trial, as BusyBox's `test -x` knows nothing of noexec."""
    trial = f"{folder}/trial.$$"
    orders = f"echo '#!/bin/sh' >{trial} && chmod 700 {trial} && {trial} && echo yes; rm {trial}"
    return bool(connection.ask(orders))


def install(connection: Connection, run: str, folder: Path, target: str) -> str:
    """Returns the collector's path. The kit stays, because a daemon may exec long after recording,
    and all may read it, because a child may change its user."""
    files = {name: (folder / name).read_bytes() for name in (AGENT, COLLECTOR)}
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:16]
    status = connection.ask("grep Uid: /proc/$$/status")
    if not (user := re.match(rb"Uid:\s+\d+\s+(\d+)", status or b"")):
        raise LaunchError(f"{connection.host} has no /proc; mount it")
    for place in _places(connection):
        there = f"{place.rstrip('/')}/forktail-kit-{int(user[1])}-{digest}"
        # One that another user has made, or could write to, would run their code.
        is_ours = f"mkdir -m 755 {there}; [ ! -h {there} ] && [ -d {there} ] && [ -O {there} ]"
        if connection.ask(is_ours) is None:
            continue
        if _allows_programs(connection, there) and all(
            connection.ask(f"[ -f {there}/{name} ]") is not None
            or _copy(connection, run, content, f"{there}/{name}")
            for name, content in files.items()
        ):
            if connection.ask(f"{there}/{COLLECTOR} --version || ! rm -rf {there}") is None:
                raise LaunchError(
                    f"the kit for {target} does not run on {connection.host}; "
                    "build one with the device's compiler: forktail kit --cc"
                )
            return f"{there}/{COLLECTOR}"
        connection.ask(f"[ -f {there}/{COLLECTOR} ] || rm -rf {there}")
    raise _no_room(connection)
