"""Drives the C decoder with as little Python as will do, and none of the reader's own checks."""

import functools
import json

from forktail.ctf import _decoder
from forktail.ctf.columns import _Table
from forktail.ctf.damage import Losses
from forktail.ctf.model import MAX_INTEGER
from forktail.ctf.printing import Style
from forktail.ctf.request import Request
from forktail.ctf.tsdl.writer import Declarations

_TEXT, _JSON, _OBJECTS, _PACKED, _COLUMNS, _COUNT, _ENCODE = range(7)
_ANY_TIME = (0, MAX_INTEGER)


@functools.cache
def _needs(plan, output):
    """The job's bytes, and the forms of the columns."""
    if output == _COLUMNS:
        table = _Table(Request(Losses(), None, None, None))
        table.add(plan)
        return table.bindings[plan], tuple(column.form() for column in table.columns.values())
    return bytes(Declarations(plan, "c").prefixed) if output == _ENCODE else b"", ()


def _scan(plan, data, job, choice, window):
    """All of `data` is one packet, whatever sizes it claims."""
    _, _, body, _, fault = _decoder.read_head(plan.loaded, data)
    if fault:
        return [], 0
    end, beyond = max(body, len(data) * 8 - window % 8), window >> 7 << window % 32
    place = data[: (body + 7) // 8], data, 0, body, end, beyond
    trust = (choice >= 128, *_ANY_TIME)
    run, count, position, *_ = _decoder.scan(job, _ANY_TIME, *place, trust, window, 0)
    assert body <= position <= end
    return [run], count


def decode(plan, files, choice, window):
    output, types = choice % 7, len(plan.events)
    extra, forms = _needs(plan, output)
    limit = 0 if output == _COUNT else 2 + window % 64
    job = plan.loaded, b"\1" * types, bytearray(8 * types), limit, "", "", extra
    (a, in_a), (b, in_b) = (_scan(plan, data, job, choice, window) for data in files[:2])
    found = in_a + in_b
    if output in (_TEXT, _JSON):
        pieces = []
        style = Style.JSON if output == _JSON else window & ~Style.JSON
        _decoder.print_events((a, b), style, pieces.append, print)
        lines = b"".join(pieces).decode().split("\n")[:-1]
        found = len(json.loads(f"[{','.join(lines)}]") if output == _JSON else lines)
    elif output in (_OBJECTS, _PACKED):
        found = len(_decoder.take_events(_decoder.start_merge((a, b)), 1 << 30, output == _PACKED))
    elif output == _COLUMNS:
        found = len(_decoder.read_columns((a, b), forms)[0]) // 8
    elif output == _ENCODE:
        found = sum(_decoder.encode_run(run)[2] for run in a + b)
    assert found == in_a + in_b
