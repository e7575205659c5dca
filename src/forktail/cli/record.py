"""forktail record"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

import click

from forktail import recorder
from forktail.capture.chunk_folders import latest_run
from forktail.capture.plan import Plan
from forktail.capture.run import Caller, Declined, Run
from forktail.capture.signals import die_of_interrupt
from forktail.cli import flags, options
from forktail.cli.output import complain
from forktail.cli.progress import Progress
from forktail.cli.tuning import spare_the_cores
from forktail.errors import ForktailError
from forktail.model.gaps import HARM
from forktail.wording.numbers import counted, size

if TYPE_CHECKING:
    from forktail.analysis.error_gate import CheckedErrors
    from forktail.analysis.gate import Checked
    from forktail.analysis.suppressions import Rule
    from forktail.model.gaps import Gap
    from forktail.recording import Recording

_LEAK_FOUND, _NOT_CHECKED, _ERROR_FOUND = 23, 24, 25
_GATES = {"fail_on_error": "errors", "fail_on_leak": "leaks"}
"""Each with the command that applies it to a finished recording."""
_FOR_READING = {
    "fail_on_error": "--fail-on-error",
    "fail_on_leak": "--fail-on-leak",
    "suppressions": "--suppressions",
    "no_default_suppressions": "--no-default-suppressions",
    "debug_dirs": "--debug-dir",
    "sysroot": "--sysroot",
    "debuginfod": "--debuginfod",
    "interpreter_frames": "--interpreter-frames",
    "as_json": "--json",
}


def _is_gated(given: dict[str, Any]) -> bool:
    return any(given[name] for name in _GATES)


def _tell_unchecked(flag: str, gap: Gap) -> None:
    complain(f"{flag}: could not check {gap.process or 'everything'}: {gap.reason}")


def _error_status(check: CheckedErrors) -> int:
    if check.rows:
        from forktail.wording.errors import headline, tally

        first = f"{', the first being' if check.rows[1:] else ':'} {headline(check.errors[0])}"
        complain(f"--fail-on-error: {tally(check.errors)}{first}")
        return _ERROR_FOUND
    if check.unchecked:
        _tell_unchecked("--fail-on-error", check.unchecked[0])
    return 0 if check.passed else _NOT_CHECKED


def _leak_status(check: Checked) -> int:
    if failing := check.failing_rows:
        total = size(sum(failing.bytes))
        complain(f"--fail-on-leak: {counted(len(failing), 'leak')} of {total} in all")
        return _LEAK_FOUND
    if check.nothing_selected:
        complain("--fail-on-leak: no process was selected; forktail tree shows their names")
    elif check.unchecked:
        _tell_unchecked("--fail-on-leak", check.unchecked[0])
    return 0 if check.passed else _NOT_CHECKED


def _conclude(run: Run, rules: list[Rule], given: dict[str, Any]) -> int:
    """Resolves names, prints the summary, and returns the gate's status."""
    if run.problem:
        complain(run.problem)
    if remedy := run.remedy():
        complain(remedy)
    if not run.is_here:
        return 0
    if given["rotate"] and not _is_gated(given):  # months of chunks would hold up a service's stop
        run.folder = (latest_run(run.folder) or [run.folder])[-1]
    try:
        # A command that outlives the recording still has the terminal.
        is_shown = not (given["quiet"] or given["background"] or run.command_runs_on())
        with Progress("Naming the stacks", is_shown):
            recording = run.open(options.lookup(given))
    except ForktailError as error:  # the program may have removed the folder
        complain(str(error))
        return _NOT_CHECKED if _is_gated(given) else 0
    return _summarise(recording, rules, given)


def _summarise(recording: Recording, rules: list[Rule], given: dict[str, Any]) -> int:
    for gap in recording.gaps() if given["quiet"] else ():
        if gap.code in HARM:
            complain(f"the program was disturbed: {gap.reason}; {gap.remedy}")
    if given["quiet"] and not _is_gated(given):
        return 0

    from forktail.analysis import gate
    from forktail.analysis.suppressing import Rules
    from forktail.cli.report import print_summary

    as_json, chosen = given["as_json"], Rules(rules, not given["no_default_suppressions"])
    errors = gate.notable_errors(recording, chosen, always=as_json or given["fail_on_error"])
    check = None
    if "heap" in recording.recorded and (given["fail_on_leak"] or not given["quiet"]):
        check = gate.check(
            recording, kinds=given["leak_kinds"], rules=chosen, with_reachable=as_json
        )
    if not given["quiet"]:
        with contextlib.suppress(OSError):  # the terminal may be gone; the status still counts
            print_summary(sys.stderr, recording, check, errors, as_json)
    statuses = (
        _error_status(errors) if errors and given["fail_on_error"] else 0,
        _leak_status(check) if check and given["fail_on_leak"] else 0,
    )
    return next((it for it in (_ERROR_FOUND, _LEAK_FOUND, _NOT_CHECKED) if it in statuses), 0)


def _prepare_summary(plan: Plan) -> None:
    """Loads its code while there is nothing else to do."""
    if plan.is_sent or plan.background:
        return
    for_printing = () if plan.quiet else ("report.summary", "cli.report")
    for module in ("recording", "symbols.resolver", *for_printing):
        importlib.import_module(f"forktail.{module}")
    if plan.records_cpu and os.geteuid() == 0:
        from forktail.symbols import kernel

        kernel.preload()


def _on_start(plan: Plan, folder: str) -> None:
    if not (plan.command or plan.quiet) and sys.stderr and sys.stderr.isatty():
        what = f"recording {plan.ssh}" if plan.is_remote else "recording"
        complain(f"{what} into {folder}; Ctrl-C ends it")
    _prepare_summary(plan)


def _check_reading(plan: Plan, given: dict[str, Any]) -> None:
    """The options for the summary and the gate must fit what will be recorded."""
    for name, flag in _FOR_READING.items():
        if plan.to and given[name]:
            raise click.UsageError(
                f"with --to the recording is read where the relay is; give {flag} to "
                f"forktail {_GATES.get(name, 'leaks')} or another command there"
            )
    for name, reader in _GATES.items():
        if given[name]:
            _check_gate(plan, _FOR_READING[name], reader)


def _check_gate(plan: Plan, flag: str, reader: str) -> None:
    if plan.background:
        raise click.UsageError(
            "with --background the exit status is the command's own; "
            f"run forktail {reader} {flag} afterwards"
        )
    if not plan.records_heap:
        raise click.UsageError(f"{flag} needs --heap")
    if plan.heap_sample is not None:
        raise click.UsageError(f"{flag} needs every block; leave --heap-sample out")


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="[-- COMMAND [ARG]...]", nargs=-1, type=click.UNPROCESSED)
@flags.of_record
@options.fail_on_error
@options.gate
@options.symbols
@options.as_json
@click.pass_context
def command(context: click.Context, /, **given: Any) -> int:
    """Run a command or attach to a process, and record it and every descendant.

    With none of --heap, --cpu and --trace, a command gets all three and an attach --cpu. The
    summary goes to stderr. The exit status is 25 for an error under --fail-on-error, and otherwise
    the command's. If that is 0, it is 23 for a leak under --fail-on-leak, and under either option,
    24 if a process could not be checked.

    \b
    forktail record --heap -- ./app --port 8080
    forktail record -p 4211 --duration 30s
    forktail record -p 4211 --heap --duration 5m
    forktail record --ssh root@board -- ./app
    forktail record --heap --fail-on-leak --only 'test_*' -- ctest -j4
    """
    plan = flags.plan_of(context)
    plan.check()
    _check_reading(plan, given)
    rules: list[Rule] = []
    if given["suppressions"]:  # before the run, which may be long
        from forktail.analysis.suppressions import load

        rules = load(given["suppressions"])
    caller = Caller(stands_in=True, tell=complain, on_start=lambda folder: _on_start(plan, folder))
    try:
        with recorder.record(plan, caller) as run:
            spare_the_cores()
            verdict = _conclude(run, rules, given)
            status = run.exit_status()
    except Declined as refusal:
        return refusal.status
    if run.was_interrupted():
        die_of_interrupt(status)
    return verdict if verdict == _ERROR_FOUND else status or verdict
