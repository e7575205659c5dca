"""Runs the commands that read a recording in this process, since a test needs hundreds of them."""

import contextlib
import io
import json

from forktail.cli import forktail as group


def printed(*arguments):
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    with contextlib.redirect_stdout(out):
        status = group.main(list(map(str, arguments)), "forktail", standalone_mode=False)
    assert not status
    return out.buffer.getvalue().decode()


def answer(*arguments):
    return json.loads(printed(*arguments, "--json"))
