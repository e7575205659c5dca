"""Masks events that are printed as JSON, and parses only the lines that may hold a secret."""

from __future__ import annotations

import json
import re
from functools import lru_cache

from forktail.ctf import Trace
from forktail.masking.events import EventMask
from forktail.masking.fields import Types
from forktail.masking.found import Words
from forktail.masking.mask import Mask
from forktail.masking.text import SIGNS

_ESCAPE = "\1"
"""Stands for each byte that may be part of a character which JSON spells in its own way."""
_PROBE = bytes(1 if byte == ord("\\") or byte > 127 else byte for byte in range(256)).lower()
_PLAIN = re.compile(r"[ !#-\[\]-~]*")
# Apart, since a pattern is found far more quickly if it has only one way to start.
_THREAD_NAMES = [re.compile(key + rb'":("(?:[^"\\]|\\.){15,}+")') for key in (b"procname", b"comm")]
_REMEMBERED, _MOST_KEYS = 1 << 12, 8


def _probe(text: str) -> str:
    return text.lower() if _PLAIN.fullmatch(text) else _ESCAPE


def _encoded(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


class JsonMask:
    def __init__(self, mask: Mask, trace: Trace) -> None:
        self._mask = mask
        self._events = EventMask(mask, trace)
        types = Types(trace)
        # These are parsed whatever they hold.
        always = {_probe(name) for name in types.structured | types.with_bytes}
        always = {name if name == _ESCAPE else f',"name":"{name}","context"' for name in always}
        self._always = len(always)
        self._words = Words([*always, *{*SIGNS.words, *map(_probe, mask.known.heads.words)}])
        # A field such as `tokens` would have every line looked at, though its type has been judged.
        keys = (f'"{_probe(name)}":'.encode() for name in sorted(types.field_names))
        self._keys = [key for key in keys if SIGNS.places(key)][:_MOST_KEYS]
        self._is_harmless = lru_cache(_REMEMBERED)(self._judge)

    def _judge(self, string: bytes) -> bool:
        text = string.decode(errors="replace")
        return "\\" not in text and self._mask.text(text) == text

    def _line(self, line: bytes) -> bytes:
        event = json.loads(line)
        for part in ("context", "fields"):
            event[part] = self._events.fields(event[part])
        for part in ("name", "trace", "stream"):
            event[part] = self._mask.path(event[part])
        return _encoded(event)

    def _with_thread_names(self, lines: bytes) -> bytes:
        """One that is cut may have too little of a secret for the search to see."""
        for name in set().union(*(each.findall(lines) for each in _THREAD_NAMES)):
            if (masked := self._mask.name(text := json.loads(name))) != text:
                lines = lines.replace(b":" + name, b":" + _encoded(masked))
        return lines

    def __call__(self, lines: bytes) -> bytes:
        """Of whole lines."""
        if self._mask.keeps_secrets:
            return lines
        lines = self._with_thread_names(lines) if self._mask.known.secrets else lines
        pieces: list[bytes] = []
        done = judged = 0
        probe = lines.translate(_PROBE)
        for key in self._keys:
            probe = probe.replace(b"," + key, bytes(1 + len(key)))
        for index, at, _ in self._words.places(probe):
            if at < done:
                continue
            if index >= self._always:
                if at < judged:
                    continue
                start, judged = lines.rfind(b'"', 0, at), lines.find(b'"', at)
                if lines[start - 1] != ord("\\") and self._is_harmless(lines[start + 1 : judged]):
                    continue
            start, end = lines.rfind(b"\n", 0, at) + 1, lines.index(b"\n", at)
            pieces += lines[done:start], self._line(lines[start:end])
            done = end
        return b"".join([*pieces, lines[done:]])
