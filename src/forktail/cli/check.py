"""forktail check"""

from __future__ import annotations

import shlex
import sys
from typing import Any

import click

from forktail.cli import options
from forktail.cli.output import show
from forktail.cli.progress import Progress
from forktail.model.lookup import USUAL_PLACES


@click.command("check")
@click.argument("paths", metavar="[TRACE]...", nargs=-1)
@options.as_json
def command(paths: tuple[str, ...], as_json: bool) -> int:
    """Find the damage in any CTF trace: where it is, and why.

    Exits with 1 if there is any. Events that the tracer discarded are shown, and are not damage.

    \b
    forktail check ~/lttng-traces/session
    """
    from forktail.cli import traces
    from forktail.report import losses

    chosen = traces.choose(paths)
    findings = traces.Findings(as_json)
    in_progress = traces.is_in_progress(chosen)
    with Progress("Checking") as progress:
        progress.reading(chosen)
        verdict = traces.open_traces(chosen, in_progress=in_progress).check(findings.add)
    about: dict[str, Any] = {}
    if traces.is_recording(chosen):
        from forktail.ctf import Damage

        recording = options.open_recording(chosen[0], USUAL_PLACES)
        about = {n: getattr(recording, n) for n in ("recorded", "attached", "heap_sample_bytes")}
        about["in_progress"] = in_progress
        # A file that is cut at a packet's edge is sound CTF. Only a recording knows its own end.
        for gap in recording.gaps():
            if gap.code == "cut-short" and not verdict.lost_bytes:
                verdict.add(Damage("trace", 0, 0, gap.code, gap.reason))
    if as_json:
        findings.end_json(about | losses.totals(verdict))
    else:
        page = findings.summary(verdict)
        if in_progress:
            page.add(("The recording is in progress: this is what it holds so far", "dim"))
        if verdict.lost_bytes:
            page.space()
            remedy = f"forktail repair {shlex.join(chosen)} -o DIR"
            page.add("For a copy that other readers accept: ", (remedy, "bold"), cut=False)
        show(sys.stdout, page)
    return int(bool(verdict.damaged))
