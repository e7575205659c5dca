"""forktail record"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

import click

from forktail.capture.plan import Plan
from forktail.capture.session import Session
from forktail.capture.standin import (
    StandIn,
    attach_until_interrupted,
    descendants,
    move_to_background,
)
from forktail.capture.tracing import Tracing
from forktail.cli import options, streaming
from forktail.cli.output import complain
from forktail.cli.progress import Progress
from forktail.errors import ForktailError
from forktail.model.gaps import HARM
from forktail.probes import new_session
from forktail.wording.numbers import counted, size
from forktail.wording.text import shorten

if TYPE_CHECKING:
    from forktail.analysis.gate import LeakCheck
    from forktail.analysis.suppressions import Rule
    from forktail.recording import Recording

_LEAK_FOUND, _NOT_CHECKED = 23, 24
_NAMED_WHILE_WAITING = 3


def _say_whom_we_wait_for(session: Session) -> None:
    alive = descendants(session.collector_pid) if session.collector_pid else []
    names = [f"{shorten(command, 40)} (pid {pid})" for pid, command in alive[:_NAMED_WHILE_WAITING]]
    if rest := len(alive) - len(names):
        names.append(f"{rest} more")
    complain(
        f"the command has ended; waiting for {', '.join(names) or 'its descendants'}. "
        "Ctrl-C ends the recording, and --wait-timeout sets a limit"
    )


def _gate_status(check: LeakCheck) -> int:
    if failing := check.failing:
        total = size(sum(leak.bytes for leak in failing))
        complain(f"--fail-on-leak: {counted(len(failing), 'leak')} of {total} in all")
        return _LEAK_FOUND
    if check.nothing_selected:
        complain("--fail-on-leak: no process was selected; forktail tree shows their names")
    elif check.unchecked:
        gap = check.unchecked[0]
        complain(f"--fail-on-leak: could not check {gap.process or 'everything'}: {gap.reason}")
    return 0 if check.passed else _NOT_CHECKED


def _conclude(session: Session, rules: list[Rule], given: dict[str, Any]) -> int:
    """Resolves names, prints the summary, and returns the gate's status."""
    if (relay := streaming.destination(given)) and streaming.has_left(session, relay):
        return 0
    if session.unwritten:
        complain(f"part of {session.folder} could not be written: {session.unwritten}")
    elif not session.finished:
        complain(f"the collector was killed; {session.folder} has what it wrote until then")
    try:
        # A command that outlives the recording still has the terminal.
        is_shown = not (given["quiet"] or given["duration"] or given["background"])
        with Progress("Naming the stacks", is_shown):
            recording = options.open_recording(
                session.folder, given["debug_dirs"], given["sysroot"]
            )
    except ForktailError as error:  # the program may have removed the folder
        complain(str(error))
        return _NOT_CHECKED if given["fail_on_leak"] else 0
    return _summarise(recording, rules, given)


def _summarise(recording: Recording, rules: list[Rule], given: dict[str, Any]) -> int:
    for gap in recording.gaps() if given["quiet"] else ():
        if gap.code in HARM:
            complain(f"the program was disturbed: {gap.reason}; {gap.remedy}")
    if given["quiet"] and not given["fail_on_leak"]:
        return 0

    from forktail.analysis import gate
    from forktail.analysis.suppressing import Rules
    from forktail.cli.report import print_summary

    as_json = given["as_json"]
    check = None
    if "heap" in recording.recorded:
        chosen = Rules(rules, not given["no_default_suppressions"])
        check = gate.check(
            recording, kinds=given["leak_kinds"], rules=chosen, with_reachable=as_json
        )
    if not given["quiet"]:
        with contextlib.suppress(OSError):  # the terminal may be gone; the status still counts
            print_summary(sys.stderr, recording, check, as_json)
    return _gate_status(check) if check and given["fail_on_leak"] else 0


def _prepare_summary(plan: Plan) -> None:
    """Loads its code while there is nothing else to do."""
    if plan.destination:
        return
    for module in ("report.summary", "symbols.resolver", "cli.report"):
        importlib.import_module(f"forktail.{module}")
    if plan.records_cpu and os.geteuid() == 0:
        from forktail.symbols import kernel

        kernel.preload()


def _plan(given: dict[str, Any]) -> Plan:
    plan = Plan(
        command=given["argv"],
        pids=given["pids"],
        cgroup=given["cgroup"],
        machine=given["machine"],
        output=streaming.output(given),
        destination=streaming.destination(given),
        heap=given["heap"] or None,
        heap_sample=given["heap_sample"],
        cpu=given["cpu"] or None,
        trace=bool(given["globs"]) or None,
        tracing=Tracing(
            given["globs"],
            given["trace_level"],
            given["trace_stacks"],
            given["trace_buffer"],
            given["flight_recorder"],
            given["usdt_binary"],
        ),
        off_cpu=given["off_cpu"],
        frequency=given["frequency"],
        sample_buffer=given["sample_buffer"],
        only=given["only"],
        skip=given["skip"],
        follow_fork=given["follow_fork"],
        follow_exec=given["follow_exec"],
        duration=given["duration"],
        wait_timeout=0 if given["no_wait"] else given["wait_timeout"],
        background=given["background"],
    )
    if given["host"] is not None and (given["to"] or given["background"]):
        raise click.UsageError(
            "--ssh records here, in the foreground; for --to and --background, "
            "run forktail-collect on the device"
        )
    if given["host"] is None and given["ssh_command"]:
        raise click.UsageError("--ssh-command needs --ssh")
    if given["background"] and given["fail_on_leak"]:
        raise click.UsageError(
            "with --background the exit status is the command's own; "
            "run forktail leaks --fail-on-leak afterwards"
        )
    if given["background"] and not plan.command:
        raise click.UsageError("--background is for a command that forktail launches")
    if (
        given["fail_on_leak"]
        and not plan.records_heap
        and (plan.cpu or plan.trace or not plan.command)
    ):
        raise click.UsageError("--fail-on-leak needs --heap")
    if given["fail_on_leak"] and plan.heap_sample is not None:
        raise click.UsageError("--fail-on-leak needs every block; leave --heap-sample out")
    return plan


def _record_running(session: Session, plan: Plan, rules: list[Rule], given: dict[str, Any]) -> int:
    attach_until_interrupted(session)
    for refusal in [] if given["quiet"] else session.refusals[:_NAMED_WHILE_WAITING]:
        complain(refusal)
    if not given["quiet"] and sys.stderr and sys.stderr.isatty():
        complain(f"recording into {session.folder}; Ctrl-C ends it")
    _prepare_summary(plan)
    session.wait_for_command()
    return _conclude(session, rules, given)


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("argv", metavar="[-- COMMAND [ARG]...]", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "-p",
    "--pid",
    "pids",
    metavar="PID[,PID]",
    multiple=True,
    callback=options.parse_pids,
    help="Attach to these processes and their descendants.",
)
@click.option("--cgroup", metavar="PATH", help="Record a cgroup: a service, or a container.")
@click.option("-a", "--all", "machine", is_flag=True, help="Record the whole machine.")
@click.option("-o", "--output", metavar="DIR", help="A new folder; %p is the pid and %t the time.")
@click.option("--heap", is_flag=True, help="Record every allocation, and look for leaks.")
@click.option(
    "--heap-sample",
    metavar="SIZE",
    callback=options.parse_size,
    help="Record one allocation in about this many bytes, such as 512K, and estimate the rest.",
)
@click.option("--cpu", is_flag=True, help="Sample stacks from outside, with nothing injected.")
@click.option("--off-cpu", is_flag=True, help="Also record where threads wait.")
@click.option("-F", "--frequency", type=int, metavar="HZ", help="Samples a second; 999 by default.")
@click.option(
    "--sample-buffer",
    metavar="SIZE",
    callback=options.parse_size,
    help="The kernel's buffer of samples for each CPU; 4M by default, more with a high -F.",
)
@options.tracing
@click.option(
    "--only", metavar="SELECTOR", multiple=True, help="Record only these heaps. Repeatable."
)
@click.option(
    "--skip", metavar="SELECTOR", multiple=True, help="Do not record these heaps. Repeatable."
)
@click.option("--follow-fork/--no-follow-fork", default=True, help="Follow children (default).")
@click.option("--follow-exec/--no-follow-exec", default=True, help="Follow execs (default).")
@click.option(
    "--duration",
    metavar="TIME",
    callback=options.parse_time,
    help="Stop recording after this long; the command runs on.",
)
@click.option(
    "--wait-timeout",
    metavar="TIME",
    callback=options.parse_time,
    help="How long descendants may outlive the command.",
)
@click.option("--no-wait", is_flag=True, help="The same as --wait-timeout 0.")
@click.option("--background", is_flag=True, help="The command keeps forktail's pid.")
@streaming.flags
@options.ssh
@options.gate
@options.symbols
@options.as_json
@click.option("-q", "--quiet", is_flag=True, help="Print no summary.")
def command(**given: Any) -> int:
    """Run a command or attach to a process, and record it and every descendant.

    With none of --heap, --cpu and --trace, a command gets all three and an attach --cpu. The
    summary goes to stderr. The exit status is the command's, or with --fail-on-leak, 23 for a leak
    and 24 if a process could not be checked.

    \b
    forktail record --heap -- ./app --port 8080
    forktail record -p 4211 --duration 30s
    forktail record -p 4211 --heap --duration 5m
    forktail record --ssh root@board -- ./app
    forktail record --heap --fail-on-leak --only 'test_*' -- ctest -j4
    """
    plan = _plan(given)
    rules: list[Rule] = []
    if given["suppressions"]:  # before the run, which may be long
        from forktail.analysis.suppressions import load

        rules = load(given["suppressions"])
    if given["host"] is not None:
        from forktail.cli.remote import record_there

        return record_there(plan, given, lambda recording: _summarise(recording, rules, given))
    session = new_session(plan)
    session.on_relay = streaming.teller(given["quiet"])
    if not plan.command:
        return _record_running(session, plan, rules, given)
    if given["background"]:
        move_to_background(session, keep_stderr=not given["quiet"])
        session.wait_for_command()
        return _conclude(session, rules, given)

    stand_in = StandIn(session)
    stand_in.start()
    _prepare_summary(plan)
    session.wait_for_recording(lambda: _say_whom_we_wait_for(session))
    if not session.finished or session.status is not None:  # else it outlives --duration
        stand_in.wait_for_command()
    verdict = _conclude(session, rules, given)
    status = stand_in.wait_for_command()
    stand_in.die_if_interrupted()
    return status or verdict
