"""Adds to printed events the stacks that their `forktail_stack` stands for."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from forktail.errors import InputError

if TYPE_CHECKING:
    from forktail.model.frames import Stack
    from forktail.recording import Recording

_FIELD = b"forktail_stack"
_COLOR = re.compile(rb"\x1b\[[\d;]*m")
_IN_TEXT = re.compile(rb"forktail_stack = (\d+) }$")
_IN_JSON = re.compile(rb'(?<!\\)"forktail_stack":(\d+)}')
_FRAMES = 32


class EventStacks:
    def __init__(self, folder: str, as_json: bool, put: Callable[[bytes], None]) -> None:
        self._folder = folder
        self._as_json = as_json
        self._put = put
        self._recording: Recording | None = None
        self._texts: dict[int, bytes] = {}

    def _look_up(self, id: int) -> tuple[Recording, Stack, bool]:
        from forktail.recording import Recording

        if self._recording:
            try:
                return self._recording, *self._recording.event_stack(id)
            except InputError:  # a recording in progress has it in a moment
                time.sleep(0.05 * os.path.exists(os.path.join(self._folder, "control")))
        self._recording = Recording(self._folder)
        return self._recording, *self._recording.event_stack(id)

    def _text(self, id: int) -> bytes:
        from forktail.lines.page import Page
        from forktail.lines.stacks import add_stack
        from forktail.report.documents import encode_stack

        try:
            recording, stack, complete = self._look_up(id)
        except InputError:  # it was in a damaged packet
            return b""
        if self._as_json:
            return f',"stack":{encode_stack(stack)},"complete":{str(complete).lower()}'.encode()
        page = Page()
        add_stack(page, recording, stack, complete, _FRAMES)
        return f"\n{page.text()}".encode(errors="replace")

    def _extended(self, line: bytes) -> bytes:
        found = (_IN_JSON if self._as_json else _IN_TEXT).search(_COLOR.sub(b"", line))
        if not found:
            return line
        if (id := int(found[1])) not in self._texts:
            self._texts[id] = self._text(id)
        return line[:-1] + self._texts[id] + b"}" if self._as_json else line + self._texts[id]

    def put(self, lines: bytes) -> None:
        if _FIELD in lines:
            lines = b"\n".join(self._extended(x) if _FIELD in x else x for x in lines.split(b"\n"))
        self._put(lines)
