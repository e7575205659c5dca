"""Prints a trace's events as lines of text or JSON. The lines themselves are made in C."""

from __future__ import annotations

from collections.abc import Callable

from forktail.ctf import _decoder
from forktail.ctf.catalog import Piece
from forktail.ctf.damage import OnLoss
from forktail.ctf.request import Request
from forktail.ctf.trace import Trace


class Style:
    """Bits, as in print.h."""

    JSON, SECONDS, CYCLES, DATE, UTC, NO_DELTA, COLOR = (1 << bit for bit in range(7))


def print_events(
    trace: Trace,
    request: Request,
    style: int,
    write: Callable[[bytes], object],
    on_loss: OnLoss,
    sources: Callable[[Trace, Request], _decoder.Sources] = Trace.sources,
) -> None:
    """Each loss is told after the events before it have been written."""
    request.extra = _json_ending if style & Style.JSON else _origin
    _decoder.print_events(sources(trace, request), style, write, on_loss)


def _json_ending(piece: Piece) -> bytes:
    import json

    return f',"trace":{json.dumps(piece.folder.name)},"stream":{json.dumps(piece.name)}'.encode()


def _origin(piece: Piece) -> bytes:
    """The machine and the process, where the trace is of one."""
    env = piece.folder.plan.env
    parts = [str(env[key]) for key in ("hostname", "procname") if key in env]
    parts += [f"({env['vpid']})"] if "vpid" in env else []
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in ":".join(parts))
    return f"{text} ".encode() if parts else b""
