"""Secrets in a trace's events: by a field's name, and by what text or bytes it holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from glob import escape
from itertools import chain, islice
from typing import Any

from forktail.ctf import Event, Trace
from forktail.ctf.catalog import find_streams
from forktail.masking.fields import CUT, Types
from forktail.masking.found import Found
from forktail.masking.mask import Mask
from forktail.masking.names import Kind, is_secret, kind_of
from forktail.masking.text import find

_CHUNK, _OVERLAP = 1 << 20, 1 << 12
_TEXTS_AT_ONCE = _REMEMBERED = 1 << 12
_EVENTS_AT_ONCE, _MOST_GLOBS = 256, 100
_THREAD_NAMES = ("procname", "comm")
_EVENT: Any = Event  # a C type, which takes one sequence


def _as_bytes(value: Any) -> bytes | None:
    if isinstance(value, list) and value and type(value[0]) is int:
        with suppress(ValueError, TypeError):
            return bytes(value if min(value) >= 0 else (n + 256 * (n < 0) for n in value))
    return value if isinstance(value, bytes) else None


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _named_secret(name: str, value: Any) -> str | None:
    """The text of a value that its field's name makes a secret."""
    if type(value) is int:
        is_one = kind_of(name) == Kind.PASSWORD and "pass" in name.lower() and abs(value) > 1
        return str(value) if is_one else None
    if data := _as_bytes(value):
        value = _decoded(data).strip("\0")
        value = value if value.isprintable() else data.hex()
    return value if isinstance(value, str) and is_secret(name, value) else None


def _name_of(key: str, fields: dict[str, Any], outer: str) -> str:
    """A field `value` goes by its neighbour `name`, and a member may go by its struct's name."""
    label = fields.get("name", fields.get("key")) if key == "value" else None
    if isinstance(label, str) and len(label) < 128:
        return label
    return outer if kind_of(outer) == Kind.PASSWORD and not kind_of(key) else key


def _is_arguments(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(each) is str for each in value)


def _learn_value(mask: Mask, name: str, value: Any, texts: set[str]) -> None:
    if kind_of(name) and (secret := _named_secret(name, value)):
        mask.learn([Found(0, len(secret), secret), *find(secret)])
    elif isinstance(value, str):
        texts.add(value)
    elif isinstance(value, dict):
        for key, each in value.items():
            if type(each) is str and not (name or key == "value" or kind_of(key)):
                texts.add(each)
            elif type(each) is not int or kind_of(key):
                _learn_value(mask, _name_of(key, value, name), each, texts)
    elif data := _as_bytes(value):
        texts.add(_decoded(data))
    elif _is_arguments(value) and not kind_of(name):
        mask.learn_arguments(value)
    elif isinstance(value, list) and value and not isinstance(value[0], int | float):
        for each in value:
            _learn_value(mask, name, each, texts)


def _files_give_any_away(trace: Trace) -> bool:
    """Text lies in the files as it is, and looking there takes a fraction of decoding them."""
    with suppress(OSError):  # the reader will report it
        for file in (piece.file for pieces in find_streams(trace.folders, []) for piece in pieces):
            for start in range(0, file.size, _CHUNK):
                if find(file.read(start, _CHUNK + _OVERLAP).decode("latin-1")):
                    return True
        return False
    return True


def learn_events(mask: Mask, trace: Trace) -> None:
    if mask.keeps_secrets:
        return
    types = Types(trace)
    names, others = types.structured, (types.with_text | types.with_bytes) - types.structured
    if others and _files_give_any_away(trace):
        names = names | others
    globs = list(map(escape, names)) if len(names) < _MOST_GLOBS else None
    texts: set[str] = set()
    for event in trace.aside().events(globs) if names else ():
        _learn_value(mask, "", event.context | event.fields, texts)
        if len(texts) > _TEXTS_AT_ONCE:
            mask.learn_text("\0".join(sorted(texts)))
            texts.clear()
    mask.learn_text("\0".join(sorted(texts)))


class EventMask:
    """For a mask that has learnt all that it will."""

    def __init__(self, mask: Mask, trace: Trace) -> None:
        self._mask = mask
        types = Types(trace)
        self._deep = types.structured | types.with_bytes | types.nested
        self._text = lru_cache(_REMEMBERED)(self._mask_text)
        self._path = cache(mask.path)

    def _mask_text(self, name: str, text: str) -> str:
        if kind_of(name) and is_secret(name, text):
            return self._mask.count(text)
        return self._mask.name(text) if name.endswith(_THREAD_NAMES) else self._mask.text(text)

    def _value(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return self.fields(value, name)
        secret = _named_secret(name, value) if kind_of(name) else None
        if data := _as_bytes(value):
            text = _decoded(data)
            masked = self._mask.count(secret) if secret else self._mask.text(text)
            return value if masked == text else type(value)(masked.encode(errors="surrogateescape"))
        if secret:
            return self._mask.count(secret)
        if isinstance(value, str):
            return self._text(name, value)
        if _is_arguments(value) and not kind_of(name):
            return list(self._mask.arguments(value))
        is_nested = isinstance(value, list) and value and not isinstance(value[0], int | float)
        return [self._value(name, each) for each in value] if is_nested else value

    def fields(self, fields: dict[str, Any], outer: str = "") -> dict[str, Any]:
        masked = fields.copy()
        for key, value in fields.items():
            kind = type(value)
            name = _name_of(key, fields, outer) if outer or key == "value" else key
            if kind is str:
                is_cut = CUT in fields and not _named_secret(name, value)
                masked[key] = (
                    self._mask.text(value, is_cut=True) if is_cut else self._text(name, value)
                )
            elif kind is not int or kind_of(name):
                masked[key] = self._value(name, value)
        return masked

    def _event(self, event: Event) -> Event:
        name, time_ns, fields, context, stream, trace = event
        own = self._path(name), time_ns, self.fields(fields), self.fields(context)
        masked: Event = _EVENT((*own, self._path(stream), self._path(trace)))
        return masked

    def _batch(self, events: list[Event]) -> list[Event]:
        """One search through all their texts mostly shows that they can stay as they are."""
        names, _, fields, contexts, streams, traces = zip(*events, strict=True)
        values = chain.from_iterable(map(dict.values, fields + contexts))
        texts = {*filter(str.__instancecheck__, values), *names, *streams, *traces}
        changed = self._mask.affected(texts)
        if not changed and self._deep.isdisjoint(names):
            return events

        def is_affected(event: Event) -> bool:
            name, _, own, context, stream, trace = event
            texts = filter(str.__instancecheck__, chain(own.values(), context.values()))
            return name in self._deep or not changed.isdisjoint([name, stream, trace, *texts])

        return [self._event(event) if is_affected(event) else event for event in events]

    def __call__(self, events: Iterable[Event]) -> Iterator[Event]:
        rest = iter(events)
        batches = iter(lambda: list(islice(rest, _EVENTS_AT_ONCE)), [])
        return rest if self._mask.keeps_secrets else chain.from_iterable(map(self._batch, batches))
